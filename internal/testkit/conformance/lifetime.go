package conformance

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

const oneAtATime = `flow: [{resource: "GET /work", concurrency: 1}]`

// holdsUntil checks that a request keeps others out until end is called, and no longer.
func (s *site) holdsUntil(end func()) {
	s.t.Helper()
	check.Same(s.t, "status meanwhile", s.get("/work").StatusCode, http.StatusTooManyRequests)
	end()
	check.Same(s.t, "failed", s.idle().Failed, 0)
}

// background sends a request, and closes the channel when that has ended in any way.
func (s *site) background(r *http.Request) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if response, err := s.client.RoundTrip(r); err == nil {
			_ = response.Body.Close() // only the server's side is of interest
		}
	}()
	return done
}

func concurrency(t *testing.T, target Target) {
	s := start(t, target, oneAtATime, App{})
	entered := make(chan struct{})
	held, release := context.WithCancel(t.Context())
	defer release()
	s.next(func(http.ResponseWriter, *http.Request) {
		close(entered)
		<-held.Done()
	})
	done := s.background(s.request("GET", "/work"))
	receive(t, entered)
	s.holdsUntil(release)
	receive(t, done)
	check.Same(t, "status afterwards", s.get("/work").StatusCode, http.StatusCreated)
}

func clientGone(t *testing.T, target Target) {
	s := start(t, target, breaker, App{})
	r := s.request("GET", "/work")
	ctx, leave := context.WithCancel(r.Context())
	defer leave()
	s.next(func(w http.ResponseWriter, r *http.Request) {
		leave()
		<-r.Context().Done()
		w.WriteHeader(http.StatusInternalServerError)
	})
	receive(t, s.background(r.WithContext(ctx)))
	stats := s.idle()
	check.Same(t, "passed", stats.Passed, 1)
	check.Same(t, "failed", stats.Failed, 0)
}

// A panic is a fault whoever is listening, except the one that only gives up an answer.
func panicsAfterClientGone(t *testing.T, target Target) {
	for value, failed := range map[error]int64{io.ErrUnexpectedEOF: 1, http.ErrAbortHandler: 0} {
		s := start(t, target, breaker, App{})
		r := s.request("GET", "/work")
		ctx, leave := context.WithCancel(r.Context())
		t.Cleanup(leave)
		s.next(func(_ http.ResponseWriter, r *http.Request) {
			leave()
			<-r.Context().Done()
			panic(value)
		})
		receive(t, s.background(r.WithContext(ctx)))
		receive(t, s.panics)
		check.Same(t, fmt.Sprint("failed after ", value), s.idle().Failed, failed)
	}
}

func panics(t *testing.T, target Target) {
	s := start(t, target, `flow: [{resource: "GET /work", concurrency: 2}]`, App{})
	for i := range 10 {
		value := fmt.Errorf("panic %d", i)
		if i == 0 {
			value = http.ErrAbortHandler
		}
		s.next(func(http.ResponseWriter, *http.Request) { panic(value) })
		check.Same(t, "status", s.get("/work").StatusCode, http.StatusInternalServerError)
		if got := receive(t, s.panics); got != any(value) {
			t.Errorf("recovered %v, want %v", got, value)
		}
	}
	check.Same(t, "failed", s.idle().Failed, 10)
	check.Same(t, "status afterwards", s.get("/work").StatusCode, http.StatusCreated)
}

func flushing(t *testing.T, target Target) {
	const event = "data: hi\n\n"
	for _, flush := range []func(http.ResponseWriter){
		func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
		func(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }, // or no event arrives
	} {
		s := start(t, target, oneAtATime, App{})
		held, release := context.WithCancel(t.Context())
		t.Cleanup(release)
		s.next(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, event)
			flush(w)
			<-held.Done()
		})
		body := s.open(s.request("GET", "/work")).Body
		expect(t, body, event)
		s.holdsUntil(release)
		check.Must(t, body.Close())
		check.Same(t, "latency of a stream", s.idle().P99, 0)
	}
}

func hijacking(t *testing.T, target Target) {
	s := start(t, target, oneAtATime, App{})
	s.next(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := w.(http.Hijacker).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, buffered) // until the client closes
		_ = conn.Close()
	})
	response := s.open(s.request("GET", "/work", "Connection", "Upgrade", "Upgrade", "echo"))
	tunnel, ok := response.Body.(io.ReadWriteCloser)
	if !ok {
		t.Fatalf("got %s, want an upgrade", response.Status)
	}
	for _, message := range []string{"ping", "pong"} {
		fmt.Fprint(tunnel, message)
		expect(t, tunnel, message)
	}
	s.holdsUntil(func() { check.Must(t, tunnel.Close()) })
	check.Same(t, "latency of a tunnel", s.idle().P99, 0)
}

func expect(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(r, got)
	check.Must(t, err)
	check.Same(t, "received", string(got), want)
}
