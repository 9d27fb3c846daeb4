package spillhttp_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/adapters/spillhttp"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

const host = "api.test"

// A fake is a transport that opens no connection.
type fake func(*http.Request) (*http.Response, error)

func (f fake) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func answering(status int, body io.ReadCloser) fake {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Body: body}, nil
	}
}

type body struct {
	bytes.Buffer
	closed bool
}

func (b *body) Close() error {
	b.closed = true
	return nil
}

func send(ctx context.Context, transport http.RoundTripper) (*http.Response, error) {
	return transport.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "https://"+host, nil))
}

func TestTransportNamesTheHost(t *testing.T) {
	for url, want := range map[string]string{
		"https://API.test:443/a": host, "http://api.test:80": host, "http://api.test:443": host + ":443", "http://api.test:8080": host + ":8080",
	} {
		guard := rig.NewGuard(t, "flow: []")
		_, err := spillhttp.Transport(guard, answering(http.StatusOK, http.NoBody)).RoundTrip(httptest.NewRequest(http.MethodGet, url, nil))
		check.Equal(t, "error", err, nil)
		check.Equal(t, url, guard.Stats(want).Passed, 1)
	}
}

func TestTransportDoesNotSendWhatIsBlocked(t *testing.T) {
	guard := rig.NewGuard(t, "flow: [{resource: api.test, qps: 0, when: {method: POST}}]")
	client := http.Client{Transport: spillhttp.Transport(guard, fake(func(*http.Request) (*http.Response, error) {
		return nil, errors.New("sent")
	}))}
	var sent body
	_, err := client.Post("https://"+host, "text/plain", &sent)
	check.Equal(t, "blocked", errors.Is(err, entry.ErrBlocked), true)
	check.Equal(t, "body closed", sent.closed, true)
}

func TestTransportFailures(t *testing.T) {
	broken := errors.New("broken")
	canceled, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	for name, c := range map[string]struct {
		next   fake
		ctx    context.Context
		failed int64
	}{
		"404":      {answering(404, new(body)), t.Context(), 0},
		"429":      {answering(429, new(body)), t.Context(), 1},
		"500":      {answering(500, http.NoBody), t.Context(), 1},
		"cut body": {answering(200, io.NopCloser(iotest.ErrReader(broken))), t.Context(), 1},
		"error":    {func(*http.Request) (*http.Response, error) { return nil, broken }, t.Context(), 1},
		"panic":    {func(*http.Request) (*http.Response, error) { panic(broken) }, t.Context(), 1},
		"canceled": {func(*http.Request) (*http.Response, error) { cancel(broken); return nil, broken }, canceled, 0},
	} {
		guard := rig.NewGuard(t, "flow: []")
		func() {
			defer func() { check.Equal(t, name+" panics", recover() != nil, name == "panic") }()
			if response, err := send(c.ctx, spillhttp.Transport(guard, c.next)); err == nil {
				_, _ = io.Copy(io.Discard, response.Body) // the Guard's view of it is what is tested
			}
		}()
		check.Equal(t, name+" failed", guard.Stats(host).Failed, c.failed)
		check.Equal(t, name+" in flight", guard.Stats(host).InFlight, 0)
	}
}

func TestTransportHoldsItsPermitButNotTheClockUntilClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := rig.NewGuard(t, `
flow: [{resource: api.test, concurrency: 1}]
degrade: [{resource: api.test, slow_ratio: 50%, slow_after: 1s, min_calls: 1}]`)
		var tunnel body
		transport := spillhttp.Transport(guard, answering(http.StatusSwitchingProtocols, &tunnel))
		response, err := send(t.Context(), transport)
		if err != nil {
			t.Fatal(err)
		}
		_, err = io.WriteString(response.Body.(io.Writer), "ping")
		check.Equal(t, "error of a write", err, nil)
		check.Equal(t, "written", tunnel.String(), "ping")

		time.Sleep(2 * time.Second)
		_, err = send(t.Context(), transport)
		check.Equal(t, "blocked meanwhile", errors.Is(err, entry.ErrBlocked), true)
		check.Equal(t, "error of Close", response.Body.Close(), nil)
		check.Equal(t, "closed", tunnel.closed, true)
		_, err = send(t.Context(), transport)
		check.Equal(t, "error afterwards", err, nil)
	})
}
