package spillway_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spillway-go/spillway/rules"
)

// fenced returns the code blocks of a page that are marked with a language.
func fenced(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(page)
	must(t, err)
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\r?\n(.*?)^```").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}

func manual(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob("docs/*.md")
	must(t, err)
	return append(pages, "README.md")
}

// goTool runs the go command on one file of source, within this module.
func goTool(t *testing.T, command, source string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "main.go")
	write(t, path, source)
	out, err := exec.CommandContext(t.Context(), "go", command, path).CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s\n%s", command, err, out, source)
	}
	return string(out)
}

func TestManualsRuleDocumentsAreValid(t *testing.T) {
	checked := 0
	for _, page := range manual(t) {
		for _, document := range fenced(t, page, "yaml") {
			checked++
			if _, err := (rules.Parser{File: page}).Parse([]byte(document)); err != nil {
				t.Error(err)
			}
		}
	}
	if checked == 0 {
		t.Error("found no rule document")
	}
}

func TestReadmeProgramPrintsWhatItSays(t *testing.T) {
	// How long is left of the second depends on how fast the program ran.
	got, _, _ := strings.Cut(goTool(t, "run", fenced(t, "README.md", "go")[0]), "retry after")
	want, _, _ := strings.Cut(fenced(t, "README.md", "text")[0], "retry after")
	equal(t, "output", got, want)
}

func TestManualsGoSnippetsCompile(t *testing.T) {
	var snippets string
	for _, page := range manual(t) {
		if page != "README.md" {
			snippets += strings.Join(fenced(t, page, "go"), "\n")
		}
	}
	goTool(t, "vet", `package manual
import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"time"

	sentinelsource "github.com/alibaba/sentinel-golang/ext/datasource"
	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/gofiber/fiber/v3"
	"github.com/labstack/echo/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillgrpc"
	"github.com/spillway-go/spillway/adapters/spillecho"
	"github.com/spillway-go/spillway/adapters/spillfiber"
	"github.com/spillway-go/spillway/adapters/spillgin"
	"github.com/spillway-go/spillway/adapters/spillhttp"
	"github.com/spillway-go/spillway/adapters/spillotel"
	"github.com/spillway-go/spillway/adapters/spillprom"
	"github.com/spillway-go/spillway/adapters/spillsentinel"
	"github.com/spillway-go/spillway/admin"
	"github.com/spillway-go/spillway/config"
	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/datasource/etcd"
	"github.com/spillway-go/spillway/datasource/file"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/flow/cluster"
	"github.com/spillway-go/spillway/rules"
	"github.com/spillway-go/spillway/rules/sentinel"
)
`+snippets)
}
