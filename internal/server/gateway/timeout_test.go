package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

const get = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"

func TestSlowClients(t *testing.T) {
	const stalled = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\npart"
	for name, c := range map[string]struct {
		timeouts          Timeouts
		rules, sent, want string
	}{
		"headers":      {Timeouts{Header: brief}, counted, "GET / HTTP/1.1\r\n", ""},
		"idle":         {Timeouts{Idle: brief}, counted, get, "200"},
		"body":         {Timeouts{Stall: brief}, counted, stalled, "408"},
		"refused body": {Timeouts{Stall: brief}, `flow: [{resource: "*", qps: 0}]`, stalled, "429"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, c.rules, Settings{Upstreams: named(t, "a"), Timeouts: c.timeouts})
			check.Same(t, "status", s.lastWords(s.send(c.sent)), c.want)
			check.Same(t, "failed", s.idle("POST").Failed, 0)
		})
	}
}

func TestStalledReader(t *testing.T) {
	s := start(t, counted, Settings{Timeouts: Timeouts{Stall: brief}, Upstreams: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for chunk, i := make([]byte, 1<<20), 0; i < 256; i++ {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	})})
	_, err := s.send(get).Read(make([]byte, 1))
	check.Must(t, err)
	check.Same(t, "failed", s.idle("GET").Failed, 0)
}

func TestSlowUpstream(t *testing.T) {
	s := start(t, counted, Settings{Timeouts: Timeouts{Response: brief}, Upstreams: serve(t, func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
	})})
	check.Same(t, "answer", s.get("/"), problem(504))
	check.Same(t, "failed", s.idle("GET").Failed, 1)
}

func TestUpstreamThatStopsReading(t *testing.T) {
	upstreams, accept := scripted(t)
	s := start(t, counted, Settings{Upstreams: upstreams, Timeouts: Timeouts{Response: brief}})
	client := s.send(post("Content-Length: 33554432"))
	accept()
	client.say(strings.Repeat("x", 32<<20))
	check.Same(t, "answer", s.text(client.response()), problem(504))
	check.Same(t, "failed", s.idle("POST").Failed, 1)
}

func TestIdleUpstreamConnectionIsClosedEarly(t *testing.T) {
	check.Same(t, "the default is below Gunicorn's", Timeouts{}.withDefaults().UpstreamIdle < 2*time.Second, true)
	upstreams, accept := scripted(t)
	start(t, counted, Settings{Upstreams: upstreams, Timeouts: Timeouts{UpstreamIdle: brief}}).send(get)
	upstream := accept()
	upstream.request()
	upstream.say(emptyOK)
	check.Same(t, "what comes before the close", rest(t, upstream), "")
}

func TestTimeoutsSpareStreams(t *testing.T) {
	const limit = time.Second
	s := start(t, counted, Settings{
		Timeouts: Timeouts{Header: limit, Stall: limit, Idle: limit, Response: limit},
		Upstreams: serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.(http.Flusher).Flush()
			time.Sleep(limit + brief)
			fmt.Fprint(w, string(body))
		}),
	})
	check.Same(t, "answer", s.text(s.open("POST", "/", "late")), "200 late")
}

// echo is an upstream that upgrades each connection, and sends back what it gets.
func echo(w http.ResponseWriter, _ *http.Request) {
	conn, buffered, _ := http.NewResponseController(w).Hijack()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	_, _ = io.Copy(conn, buffered)
	_ = conn.Close()
}

func (s *site) tunnel() io.ReadWriteCloser {
	return s.open("GET", "/", "", "Connection", "Upgrade", "Upgrade", "echo").Body.(io.ReadWriteCloser)
}

// beginToStop returns once the gateway takes no more connections.
func (s *site) beginToStop() (stopped <-chan struct{}) {
	done := make(chan struct{})
	go func() { s.stop(); close(done) }()
	check.Until(s.t, patience, "the listener to close", func() bool {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		return err != nil || conn.Close() != nil
	})
	return done
}

func TestShutdownFinishesRequestsAndWaiters(t *testing.T) {
	finish := make(chan struct{})
	s := start(t, `flow: [{resource: "GET /*", concurrency: 1, wait: 1min}]`, Settings{Upstreams: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		<-finish
		fmt.Fprint(w, "done")
	})})
	running, waiter := s.open("GET", "/", ""), s.send(get)
	check.Until(t, patience, "a waiter", func() bool { return s.guard.Stats("GET /*").Waiting == 1 })
	stopped := s.beginToStop()
	close(finish)
	check.Same(t, "answer", s.text(running), "200 done")
	check.Same(t, "the waiter's status", s.lastWords(waiter), "200")
	<-stopped
}

func TestShutdownWaitsForTunnels(t *testing.T) {
	s := start(t, counted, Settings{Upstreams: serve(t, echo)})
	tunnel := s.tunnel()
	stopped := s.beginToStop()
	select {
	case <-stopped:
		t.Error("Serve returned with a tunnel open")
	case <-time.After(brief):
	}
	fmt.Fprintln(tunnel, "ping")
	line, _ := bufio.NewReader(tunnel).ReadString('\n')
	check.Same(t, "echo", line, "ping\n")
	check.Must(t, tunnel.Close())
	<-stopped
	check.Same(t, "warnings", s.logs.FilterMessageSnippet("cutting off").Len(), 0)
}

func TestShutdownIsBounded(t *testing.T) {
	s := start(t, `flow: [{resource: "GET /*", concurrency: 1, wait: 1min}]`, Settings{Upstreams: serve(t, echo), Timeouts: Timeouts{Shutdown: brief}})
	tunnel, waiter := s.tunnel(), s.send(get)
	check.Until(t, patience, "a waiter", func() bool { return s.guard.Stats("GET /*").Waiting == 1 })
	s.stop()
	check.Same(t, "the waiter was told of a success", s.lastWords(waiter) == "200", false)
	_, err := io.ReadAll(tunnel)
	check.Must(t, err)
	check.Must(t, tunnel.Close())
	check.Same(t, "failed", s.idle("GET").Failed, 0)
	check.Same(t, "warnings", s.logs.FilterMessageSnippet("cutting off").Len(), 1)
}

func TestAnswerThatShutdownCutsOffLooksBroken(t *testing.T) {
	for _, version := range []string{"1.1", "1.0"} {
		s, client, upstream := between(t, message("GET / HTTP/"+version, "Host: a"))
		upstream.request()
		upstream.say(message("HTTP/1.1 200 OK", chunked) + "4\r\nsome\r\n")
		body := client.response().Body
		expect(t, body, "some")
		s.stop()
		_, err := io.ReadAll(body)
		check.Same(t, "an error in "+version, err != nil, true)
	}
}

func TestShutdownDoesNotWaitForASilentConnection(t *testing.T) {
	// The server by itself would wait for five seconds.
	s := start(t, counted, Settings{Upstreams: named(t, "a"), Timeouts: Timeouts{Shutdown: 4 * time.Second}})
	silent := s.send("")
	s.send("").isReusable() // so the first has been accepted
	s.stop()
	check.Same(t, "what it gets", rest(t, silent), "")
	check.Same(t, "warnings", s.logs.FilterMessageSnippet("cutting off").Len(), 0)
}

func TestWaiterWhoseBodyStalls(t *testing.T) {
	upstreams, accept := scripted(t)
	s := start(t, `flow: [{resource: "POST /*", concurrency: 1, wait: 1min}]`, Settings{Upstreams: upstreams, Timeouts: Timeouts{Stall: brief, Shutdown: brief}})
	s.send(post())
	accept()
	response := s.send(post("Content-Length: 9") + "part").response()
	check.Same(t, "answer", s.text(response), problem(408))
	check.Same(t, "Retry-After", response.Header.Get("Retry-After"), "")
}

func TestHalfClosedTunnelIsBounded(t *testing.T) {
	for _, closer := range []string{"client", "upstream"} {
		t.Run(closer, func(t *testing.T) {
			t.Parallel()
			upstreams, accept := scripted(t)
			s := start(t, counted, Settings{Upstreams: upstreams, Timeouts: Timeouts{Stall: time.Second, Shutdown: brief}})
			client, upstream := s.send(post("Connection: Upgrade", "Upgrade: a")), accept()
			upstream.request()
			upstream.say(message("HTTP/1.1 101 Switching Protocols", "Connection: Upgrade", "Upgrade: a"))
			client.head()
			done, other := client, upstream
			if closer == "upstream" {
				done, other = upstream, client
			}
			check.Must(t, done.Conn.(*net.TCPConn).CloseWrite())
			for range 7 { // longer than the time-out in all
				time.Sleep(brief)
				other.say("more")
				expect(t, done, "more")
			}
			check.Same(t, "what comes before the close", rest(t, done), "")
			check.Same(t, "failed", s.idle("POST").Failed, 0)
		})
	}
}
