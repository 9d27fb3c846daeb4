package layers

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/rules"
)

const (
	module = "github.com/spillway-go/spillway"
	root   = "../.."
)

// layers go from the bottom up. A package may import its own layer and those below it. A folder
// stands for all that is under it.
var layers = []struct {
	name    string
	folders []string
}{
	{"syntax", []string{"internal/syntax", "internal/bounded"}},
	{"rule document", []string{"rules"}},
	{"engine", []string{"internal/engine", "entry", "stat"}},
	{"kinds of rule", []string{"flow", "degrade", "internal/kinds"}},
	{"sources", []string{"datasource", "internal/etcdpush"}},
	{"Guard", []string{"."}},
	{"adapters", []string{"adapters", "internal/transport"}},
	{"servers", []string{"admin", "config", "internal/setting", "internal/server"}},
	{"programs", []string{"cmd", "examples"}},
	{"tests", []string{"test", "internal/testkit"}},
}

// apart are the imports that are ruled out although they do not point upwards.
var apart = []struct {
	from, to []string
	why      string
}{
	{
		from: []string{"flow", "degrade", "internal/kinds"},
		to:   []string{"internal/engine/rulebook", "internal/engine/pairing", "internal/engine/registry", "internal/engine/versions"},
		why:  "a kind meets the engine through package kind, and knows nothing of reloads",
	},
	{from: []string{"flow"}, to: []string{"degrade"}, why: "kinds do not know each other"},
	{from: []string{"degrade"}, to: []string{"flow"}, why: "kinds do not know each other"},
	{from: []string{"internal/engine/pairing"}, to: []string{"internal/engine", "rules"}, why: "pairing works on plain values"},
	{from: []string{"datasource"}, to: []string{"internal/engine", "flow", "degrade"}, why: "a source only delivers documents"},
}

// A pkg is a package of the module, without its tests.
type pkg struct {
	ImportPath, Dir  string
	Imports, GoFiles []string
}

func listPackages(t *testing.T) []pkg {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-json=ImportPath,Dir,Imports,GoFiles", "./...")
	list.Dir = root
	out, err := list.Output()
	check.Must(t, err)

	var packages []pkg
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p pkg
		check.Must(t, decoder.Decode(&p))
		packages = append(packages, p)
		_, err := os.ReadDir(p.Dir) // the test cache sees what the test reads, but not what go list does
		check.Must(t, err)
	}
	return packages
}

// folderOf returns the folder of an import path, and reports whether that is in the module.
func folderOf(path string) (string, bool) {
	if path == module {
		return ".", true
	}
	return strings.CutPrefix(path, module+"/")
}

func isUnder(folder string, tops ...string) bool {
	return slices.ContainsFunc(tops, func(top string) bool { return folder == top || strings.HasPrefix(folder, top+"/") })
}

// layerOf returns the position of a folder's layer, or -1. A package such as measuretest helps
// tests, wherever it lies.
func layerOf(folder string) int {
	if strings.HasSuffix(folder, "test") {
		return len(layers) - 1
	}
	for i, layer := range layers {
		if isUnder(folder, layer.folders...) {
			return i
		}
	}
	return -1
}

func TestImportsPointDown(t *testing.T) {
	for _, p := range listPackages(t) {
		from, _ := folderOf(p.ImportPath)
		own := layerOf(from)
		if own < 0 {
			t.Errorf("%s is in no layer", from)
			continue
		}
		for _, path := range p.Imports {
			to, inModule := folderOf(path)
			if !inModule {
				continue
			}
			if other := layerOf(to); other > own {
				t.Errorf("%s (%s) imports %s (%s), which is above it", from, layers[own].name, to, layers[other].name)
			}
			for _, rule := range apart {
				if isUnder(from, rule.from...) && isUnder(to, rule.to...) {
					t.Errorf("%s imports %s, but %s", from, to, rule.why)
				}
			}
		}
	}
}

// The layers keep the engine from importing a kind. It could still single one out by its type of rule.
func TestEngineNamesNoKindOfRule(t *testing.T) {
	isKind := make(map[string]bool)
	for list := range reflect.TypeFor[rules.Set]().Fields() {
		isKind[list.Type.Elem().Name()] = true
	}
	files := token.NewFileSet()
	for _, p := range listPackages(t) {
		if folder, _ := folderOf(p.ImportPath); !isUnder(folder, "internal/engine") {
			continue
		}
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(files, filepath.Join(p.Dir, name), nil, 0)
			check.Must(t, err)
			for node := range ast.Preorder(file) {
				selector, ok := node.(*ast.SelectorExpr)
				if !ok || !isKind[selector.Sel.Name] {
					continue
				}
				if x, ok := selector.X.(*ast.Ident); ok && x.Name == "rules" {
					t.Errorf("%s names rules.%s", files.Position(node.Pos()), selector.Sel.Name)
				}
			}
		}
	}
}

func TestFoldersAreFewEnoughToTakeIn(t *testing.T) {
	internal, err := os.ReadDir(filepath.Join(root, "internal"))
	check.Must(t, err)
	check.Between(t, "entries in internal/", len(internal), 1, 10)

	top, err := os.ReadDir(root)
	check.Must(t, err)
	check.Between(t, "files in the root", len(slices.DeleteFunc(top, os.DirEntry.IsDir)), 1, 35)
}
