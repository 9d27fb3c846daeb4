package setting

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/spillway-go/spillway/internal/bounded"
	"github.com/spillway-go/spillway/internal/syntax/doctree"
)

const (
	maxFileMiB = 1
	maxFaults  = 100 // a file with more is likely not a settings file at all
)

// A file is a settings file. It is read as rule documents are, and not by viper, which
// would turn the password 007 into 7 and pass over a key that has no value.
type file struct {
	table Table
	path  string
	ours  func(key string) bool

	values  map[string]any // a string or a []string for each dotted key, as viper takes them
	origins map[string]origin
	faults  []error

	secretLine int32 // where the last secret stood
}

func newFile(table Table, path string, ours func(key string) bool) *file {
	return &file{table: table, path: path, ours: ours, values: map[string]any{}, origins: map[string]origin{}}
}

func (f *file) read() error {
	data, err := bounded.ReadFile(f.path, maxFileMiB)
	if err != nil {
		return fmt.Errorf("read the settings: %w", err)
	}
	root, err := parse(data)
	if err != nil {
		return fmt.Errorf("%s:%w", f.path, err)
	}
	f.readSection("", root)
	if f.full() {
		f.faults = append(f.faults[:maxFaults], fmt.Errorf("%s: there are more faults; fix the %d above to see them", f.path, maxFaults))
	}
	return errors.Join(f.faults...)
}

func (f *file) full() bool { return len(f.faults) > maxFaults }

func parse(data []byte) (*doctree.Node, error) {
	text, err := doctree.Decode(data)
	if err != nil {
		return nil, err
	}
	root, err := doctree.Read(text)
	if err != nil {
		return nil, err
	}
	return root, root.CheckSize()
}

// readSection reads the keys that begin with prefix. A section may be empty.
func (f *file) readSection(prefix string, n *doctree.Node) {
	if n.Kind == doctree.Null {
		return
	}
	if n.Kind != doctree.Map {
		f.refuse(n, fmt.Errorf(`found %v where the settings %s* belong; write each as "key: value"`, n.Kind, prefix))
		return
	}
	layers := map[string]int{}
	err := n.Entries(func(e doctree.Entry) bool {
		// A key that is merged in with << gives way to the map's own.
		name := fold(e.Key.Text)
		if layer, seen := layers[name]; !seen || layer == e.Layer {
			layers[name] = e.Layer
			f.readEntry(prefix, e)
		}
		return !f.full()
	})
	if err != nil {
		f.faults = append(f.faults, fmt.Errorf("%s:%w", f.path, err))
	}
}

// afterName finds what follows a key's name, such as the value in {password:secret}.
var afterName = regexp.MustCompile(`(?s)[^\pL\pN_.-].*`)

func (f *file) readEntry(prefix string, e doctree.Entry) {
	if !f.ours(prefix + e.Key.Text) {
		return
	}
	matches := func(key string) bool { return fold(key) == fold(prefix+e.Key.Text) }
	keys, sections := f.table.keys(), f.table.sections()
	if i := slices.IndexFunc(keys, matches); i >= 0 {
		f.readSetting(f.table[i], e)
	} else if i := slices.IndexFunc(sections, matches); i >= 0 {
		f.readSection(sections[i]+".", e.Value)
	} else if e.Key.Line == f.secretLine && e.Value.Kind == doctree.Null {
		f.refuse(e.Key, errors.New("this is not a setting; if it is the rest of the value before it, put that in quotes"))
	} else {
		f.refuse(e.Key, unknown("", prefix+afterName.ReplaceAllString(e.Key.Text, "..."), append(keys, sections...)))
	}
}

func (f *file) readSetting(s Setting, e doctree.Entry) {
	if _, repeated := f.origins[s.Key]; repeated {
		f.refuse(e.Key, fmt.Errorf("%s is given twice", s.Key))
		return
	}
	f.origins[s.Key] = origin{name: f.place(e.Key) + s.Key, dir: filepath.Dir(f.path)}
	if s.Value.kind == secret {
		f.secretLine = e.Value.Line
	}

	switch n := e.Value; {
	case s.record != nil:
		f.readRecords(s, e)
	case n.IsScalar():
		f.values[s.Key] = n.Text
	case n.Kind == doctree.List:
		items := []string{}
		for _, item := range n.Items {
			if !item.IsScalar() {
				f.refuse(&item, fmt.Errorf("%s has %v as an item", s.Key, item.Kind))
				return
			}
			items = append(items, item.Text)
		}
		f.values[s.Key] = items
	case n.Kind == doctree.Null:
		f.refuse(e.Key, fmt.Errorf("%s %w", s.Key, errNoValue))
	default:
		f.refuse(e.Key, fmt.Errorf("%s is %v; if that is meant as text, put it in quotes", s.Key, n.Kind))
	}
}

var errNoValue = errors.New("has no value; give it one, or remove it")

func (f *file) place(n *doctree.Node) string {
	return fmt.Sprintf("%s:%d:%d: ", f.path, n.Line, n.Column)
}

func (f *file) refuse(n *doctree.Node, err error) {
	f.faults = append(f.faults, fmt.Errorf("%s%w", f.place(n), err))
}
