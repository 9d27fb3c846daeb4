package admin_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/admin"
	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/rules"
)

const (
	token     = "the-token"
	viewToken = "the-view-token"
	// theDocument names the document of a site.
	theDocument = "?source=memory&document=rules.yaml"
)

var (
	errBoom = errors.New("boom")
	quiet   = admin.WithLogger(zap.NewNop())
)

// A memory is a source of one editable document.
type memory struct {
	changed chan struct{}
	parse   func([]byte) (rules.Set, error)
	notes   []string

	mu          sync.Mutex
	data        []byte
	beforeWrite func() error
}

func (*memory) Name() string { return "memory" }

func (m *memory) Run(ctx context.Context, deliver datasource.Deliver) error {
	for {
		d := datasource.Document{Name: "rules.yaml", Data: []byte(m.text()), Editor: m, Parse: m.parse, Notes: m.notes}
		deliver(datasource.Update{Documents: []datasource.Document{d}})
		select {
		case <-m.changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (m *memory) Read(context.Context) ([]byte, error) { return []byte(m.text()), nil }

func (m *memory) Replace(_ context.Context, old, data []byte) error {
	if m.beforeWrite != nil {
		if err := m.beforeWrite(); err != nil {
			return err
		}
	}
	if m.text() != string(old) {
		return datasource.ErrConflict
	}
	m.set(string(data))
	return nil
}

func (m *memory) text() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return string(m.data)
}

// set returns once the Guard has seen the text.
func (m *memory) set(text string) {
	m.mu.Lock()
	m.data = []byte(text)
	m.mu.Unlock()
	m.changed <- struct{}{}
	synctest.Wait()
}

// A site is a Guard and its dashboard, which has both tokens and a public view.
type site struct {
	*testing.T
	guard   *spillway.Guard
	source  *memory
	handler http.Handler
	logs    *observer.ObservedLogs
	bearer  string
}

// withSite runs a test in a bubble of fake time.
func withSite(t *testing.T, document string, test func(r site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.WarnLevel)
		r := site{T: t, logs: logs, bearer: token, source: &memory{data: []byte(document), changed: make(chan struct{})}}
		r.guard = rig.NewGuard(t, "")
		check.Must(t, r.guard.Watch(t.Context(), r.source))
		r.handler = admin.Handler(r.guard, admin.WithToken(token), admin.WithViewToken(viewToken), admin.WithPublicView(), admin.WithLogger(zap.New(core)))
		test(r)
	})
}

func (r site) asViewer() site {
	r.bearer = ""
	return r
}

// offer makes calls that end at once with outcome, and returns how many were admitted.
func (r site) offer(resource string, calls int, outcome error, opts ...entry.Option) (admitted int) {
	for range calls {
		if e, err := r.guard.Entry(r.Context(), resource, opts...); err == nil {
			e.Fail(outcome)
			e.Exit()
			admitted++
		}
	}
	return admitted
}

func user(name string) entry.Option { return entry.Attr("user", name) }

// An object is JSON, as a client that knows only the manual sees it.
type object map[string]any

func (o object) text(field string) string {
	s, _ := o[field].(string)
	return s
}

func (o object) list(field string) (list []object) {
	items, _ := o[field].([]any)
	for _, item := range items {
		list = append(list, item.(map[string]any))
	}
	return list
}

// column returns one field of each item of a page.
func (o object) column(field string) (values []string) {
	for _, item := range o.list("items") {
		values = append(values, item.text(field))
	}
	return values
}

// has checks the fields that want has. A nil one must be null or absent.
func (r site) has(got, want object) {
	r.Helper()
	for field, value := range want {
		check.Same(r.T, field, marshal(r, got[field]), marshal(r, value))
	}
}

func marshal(tb testing.TB, value any) string {
	tb.Helper()
	data, err := json.Marshal(value)
	check.Must(tb, err)
	return string(data)
}

// serve sends a request from this machine, with headers as name and value.
func serve(h http.Handler, method, target, body string, headers ...string) *httptest.ResponseRecorder {
	return serveFrom(h, "127.0.0.1:4711", method, target, body, headers...)
}

// serveFrom is serve for any peer. The Host is localhost, unless target has one.
func serveFrom(h http.Handler, peer, method, target, body string, headers ...string) *httptest.ResponseRecorder {
	w, request := httptest.NewRecorder(), httptest.NewRequest(method, target, strings.NewReader(body))
	request.RemoteAddr = peer
	if request.URL.Host == "" {
		request.Host = "localhost"
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	h.ServeHTTP(w, request)
	return w
}

func bearing(token string) []string {
	if token == "" {
		return nil
	}
	return []string{"Authorization", "Bearer " + token}
}

// ask requires an answer of this status from the API.
func (r site) ask(status int, method, endpoint string, body object) (answer object) {
	r.Helper()
	w := serve(r.handler, method, "/api/"+endpoint, marshal(r, body), bearing(r.bearer)...)
	if w.Code != status {
		r.Fatalf("%s %s: got status %d, want %d: %s", method, endpoint, w.Code, status, bytes.TrimSpace(w.Body.Bytes()))
	}
	check.Must(r, json.Unmarshal(w.Body.Bytes(), &answer))
	return answer
}

func (r site) get(endpoint string) object {
	r.Helper()
	return r.ask(http.StatusOK, http.MethodGet, endpoint, nil)
}

// first returns the first item of a list.
func (r site) first(endpoint string) object {
	r.Helper()
	items := r.get(endpoint).list("items")
	if len(items) == 0 {
		r.Fatalf("%s lists nothing", endpoint)
	}
	return items[0]
}

// edited returns the document as it is now, with a replacement made in its text.
func (r site) edited(old, replacement string) object {
	r.Helper()
	content := r.get("document" + theDocument)
	check.Contains(r.T, content.text("text"), old)
	content["text"] = strings.Replace(content.text("text"), old, replacement, 1)
	return content
}
