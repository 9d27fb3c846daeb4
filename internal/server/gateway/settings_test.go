package gateway

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway/config"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func manual(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/" + name)
	check.Must(t, err)
	return strings.ReplaceAll(string(page), "\r\n", "\n")
}

func settingsFile(t *testing.T, content string) {
	t.Helper()
	t.Chdir(t.TempDir())
	check.Must(t, os.WriteFile("spillway.yaml", []byte(content), 0o600))
}

func TestManualListsEverySetting(t *testing.T) {
	page := manual(t, "settings.md")
	for _, s := range new(Settings).table() {
		row := fmt.Sprintf("| `%s` | `%s` | `--%s` |", s.Key, s.Variable(), s.Flag())
		check.Same(t, row, s.NoFlag || strings.Contains(page, row), true)
	}
}

func TestManualsSettingsFileLoads(t *testing.T) {
	_, rest, _ := strings.Cut(manual(t, "gateway.md"), "```yml\n")
	file, _, _ := strings.Cut(rest, "```")
	settingsFile(t, file)
	t.Setenv("SPILLWAY_GATEWAY_TIMEOUT_DIAL", "2s")
	flags := Flags()
	check.Must(t, flags.Parse([]string{"--listen", "127.0.0.1:0"}))
	s, err := Load(flags)
	check.Must(t, err)
	check.Same(t, "from a flag", s.Listen, "127.0.0.1:0")
	check.Same(t, "from a variable", s.Timeouts.Dial, 2*time.Second)
	check.Same(t, "routes", fmt.Sprint(s.Routes), `[{/search  [http://search-1:9200 http://search-2:9200] {200 application/json {"results": []}}} { admin.example.com [https://admin:8443] {0  }}]`)

	_, err = config.Load(nil)
	check.Same(t, "error of another program", err, nil)
	check.Same(t, "it has the gateway's flags", config.Flags().Lookup("listen") != nil, false)
}

func TestKeepEncodedSlashesStillOpens(t *testing.T) {
	settingsFile(t, "gateway: {upstream: 'http://a', keep_encoded_slashes: true}")
	_, err := Load(nil)
	check.Same(t, "error from the file", err, nil)
	t.Setenv("SPILLWAY_GATEWAY_KEEP_ENCODED_SLASHES", "false")
	_, err = Load(nil)
	check.Same(t, "error from the variable", err, nil)
	flags := Flags()
	check.Must(t, flags.Parse([]string{"--keep-encoded-slashes"}))
	_, err = Load(flags)
	check.Same(t, "error from the flag", err, nil)
}

func TestBadSettings(t *testing.T) {
	const up = "upstream: 'http://a', "
	for _, c := range [][2]string{
		{"", "needs --upstream"},
		{"upstraem: x", "spillway.yaml:1:11: gateway.upstraem is not a setting; did you mean gateway.upstream?"},
		{"upstream: 'localhost:3000'", "must be written as http://host:port"},
		{"upstream: 'http://me:hunter2@a'", "takes no login"},
		{"upstream: 'http://a/base'", "takes no path"},
		{up + "listen: 8080", "gateway.listen must be host:port"},
		{up + "trusted_proxies: [lb]", "takes IP addresses"},
		{up + "timeout: {dial: 5}", "gateway.timeout.dial"},
		{up + "cors_origins: [app.example]", "takes origins such as"},
		{up + "cors_origins: ['https://*.example']", "takes origins such as"},
		{up + "cors_origins: ['https://app.example/home']", "takes origins such as"},
		{up + "cors_origins: ['null']", "takes origins such as"},
		{up + "max_header_size: 32", "from 1KiB to 16MiB"},
		{up + "max_connections: 0", "a whole number above 0"},
		{up + "listen: '127.0.0.1:0', max_connections: 2000000000", "raise ulimit -n"},
		{up + "tls: {cert_file: a}", "need each other"},
		{up + "listen: '127.0.0.1:0', tls: {cert_file: a, key_file: a}", "gateway.tls.key_file: open a"},
		{up + "listen: '127.0.0.1:0', upstream_ca_file: spillway.yaml", "has no PEM certificate"},
		{up + "routes: [{path: /, upstreams: 'http://b'}]", "gateway.upstream has the same path and host as route 1"},
		{"routes: {path: /}", "gateway.routes must be a list"},
		{"routes: [{path: /a}]", "route 1 of gateway.routes needs upstreams"},
		{"routes: [{paht: /a}]", "did you mean gateway.routes.path?"},
		{"routes: [{path: /a/*}]", "1:21: gateway.routes.path must be a plain path"},
		{"routes: [{host: 'a:80'}]", "no scheme, port or pattern"},
		{"routes: [{fallback: {status: 99}}]", "from 200 to 599"},
		{"routes: [{fallback: {content_type: json}}]", "must be a media type"},
		{"routes: [{fallback: {status: 204, body: x}}]", "cannot carry"},
	} {
		t.Run(c[1], func(t *testing.T) {
			settingsFile(t, "gateway: {"+c[0]+"}")
			s, err := Load(nil)
			if err == nil {
				_, err = Listen(s, nil, zap.NewNop())
			}
			if got := fmt.Sprint(err); !strings.Contains(got, c[1]) || strings.Contains(got, "hunter2") {
				t.Errorf("got %s", got)
			}
		})
	}
	for variable, want := range map[string]string{"SPILLWAY_GATEWAY_LISTN": "did you mean", "SPILLWAY_GATEWAY_ROUTES": "only in the settings file"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, "x")
			if _, err := Load(nil); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
