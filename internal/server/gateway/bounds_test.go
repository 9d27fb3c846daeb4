package gateway

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

func TestHeaderSize(t *testing.T) {
	for _, c := range []struct{ limit, sent, want int }{
		{0, 31 << 10, 200}, {0, 33 << 10, 431}, {0, 100 << 10, 431}, {128 << 10, 100 << 10, 200}, {1 << 10, 2 << 10, 431},
	} {
		s := start(t, counted, Settings{Upstreams: named(t, "a"), MaxHeaderSize: c.limit})
		long := strings.Repeat("x", c.sent)
		check.Same(t, fmt.Sprint("a header in ", c), s.send(post("Cookie: "+long)).response().StatusCode, c.want)
		check.Same(t, fmt.Sprint("a target in ", c), s.send(message("GET /"+long+" HTTP/1.0")).response().StatusCode, c.want)
	}
	s := start(t, counted, Settings{Upstreams: named(t, "a")})
	check.Same(t, "headers that never end", s.send("GET / HTTP/1.1\r\n"+strings.Repeat("a:\r\n", 25_000)).response().StatusCode, 431)
}

func TestMaxConnectionsFollowsTheFileLimit(t *testing.T) {
	for files, want := range map[int64]int{2: 1, 64: 14, 256: 86, 1024: 432, math.MaxInt32: usualMaxConnections} {
		got, err := maxConnections(0, files)
		check.Must(t, err)
		check.Same(t, fmt.Sprint("with ", files), got, want)
	}
	got, err := maxConnections(100_000, 1<<20)
	check.Must(t, err)
	check.Same(t, "more than usual", got, 100_000)
}

func TestIdleConnectionsAreShedFirst(t *testing.T) {
	for name, sent := range map[string]string{"silent": "", "slow with its headers": "GET / HTTP/1.1\r\n", "between requests": get} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, counted, Settings{
				MaxConnections: 3,
				Timeouts:       Timeouts{Header: time.Hour, Shutdown: brief},
				Upstreams:      named(t, "a"),
				Routes:         []Route{{Path: "/tunnel", Upstreams: serve(t, echo)}},
			})
			busy := s.send(message("GET /tunnel HTTP/1.1", "Host: a", "Connection: Upgrade", "Upgrade: echo"))
			busy.head()
			older := s.send(sent)
			time.Sleep(2 * graceTime)
			newer := s.send("")

			check.Same(t, "a newcomer's answer", s.get("/"), "200 a")
			rest(t, older)
			newer.isReusable()
			busy.say("ping")
			expect(t, busy, "ping")
		})
	}
}

func TestFloodOfIdleConnections(t *testing.T) {
	s := start(t, counted, Settings{Upstreams: named(t, "a"), MaxConnections: 8, Timeouts: Timeouts{Header: time.Hour}})
	for range 100 {
		s.send("")
	}
	check.Same(t, "answer", s.get("/"), "200 a")
	clients := s.gateway.clients
	check.Same(t, "within the bound", clients.open.Load() <= clients.limit+clients.spare(), true)
}

func TestNewcomerWhenAllAreBusy(t *testing.T) {
	s := start(t, counted, Settings{Upstreams: serve(t, echo), MaxConnections: 2})
	first, second := s.tunnel(), s.tunnel()

	// No newcomer of a burst is taken for idle before its request is read.
	var newcomers []*peer
	for range 60 {
		newcomers = append(newcomers, s.send(get))
	}
	for _, newcomer := range newcomers {
		response := newcomer.response()
		check.Same(t, "answer", s.text(response), problem(503))
		check.Same(t, "Retry-After", response.Header.Get("Retry-After"), "1")
		check.Same(t, "the connection is closed", response.Close, true)
	}
	check.Same(t, "health", s.get("/-/health"), "200 ok\n")
	check.Same(t, "calls", s.guard.Stats("GET /*").Passed, 2)
	check.Same(t, "lines logged", s.logs.Len(), 1)

	check.Must(t, errors.Join(first.Close(), second.Close()))
	check.Until(t, patience, "every connection to be released", func() bool { return s.gateway.clients.open.Load() == 0 })
	check.Must(t, s.tunnel().Close())
}

func TestBusyClientsDoNotShutOthersOut(t *testing.T) {
	s := start(t, "", Settings{Upstreams: named(t, "a"), MaxConnections: 2})
	var served atomic.Int64
	var clients sync.WaitGroup
	const n = 40
	for range n {
		clients.Go(func() {
			client := &http.Client{Transport: new(http.Transport), Timeout: patience}
			defer client.CloseIdleConnections()
			for answers := 0; served.Load() < n; answers++ {
				response, err := client.Get(s.url + "/-/health")
				if err != nil {
					t.Error(err)
					served.Store(n)
					return
				}
				_, _ = io.Copy(io.Discard, response.Body) // so that the connection is kept
				if answers == 0 {
					served.Add(1)
				}
			}
		})
	}
	clients.Wait()
}

func TestOwnShortageIsNoFailure(t *testing.T) {
	for _, shortage := range append([]syscall.Errno{syscall.EADDRNOTAVAIL}, shortages...) {
		upstreams := slices.Concat(named(t, "a"), named(t, "a"))
		var short atomic.Bool
		short.Store(true)
		s := start(t, `degrade: [{resource: "GET /*", error_count: 1, open_for: 1h}]`, Settings{Upstreams: upstreams}, func(g *Gateway) {
			g.upstreams.dialer.tcp.Control = func(string, string, syscall.RawConn) error {
				if short.Load() {
					return os.NewSyscallError("connect", shortage)
				}
				return nil
			}
		})
		for range 12 {
			check.Same(t, "answer at "+shortage.Error(), s.get("/"), problem(503))
		}
		short.Store(false)
		check.Same(t, "answer afterwards", s.get("/"), "200 a")
		check.Same(t, "failed", s.idle("GET").Failed, 0)
		check.Same(t, "breakers that changed", s.logs.FilterMessageSnippet("breaker").Len(), 0)
	}
}

func TestShortageInALookup(t *testing.T) {
	lookup := func(cause string) error { return &net.OpError{Op: "dial", Err: &net.DNSError{Err: cause}} }
	check.Same(t, "no descriptor", isShortage(lookup("dial udp: socket: "+shortages[0].Error())), true)
	check.Same(t, "no such host", isShortage(lookup("no such host")), false)
}

// Otherwise impatient clients of an upstream that takes no connections would use up the descriptors.
func TestFewDialsOutliveTheirRequests(t *testing.T) {
	const extra = 3
	upstreams, accept := scripted(t)
	upstreams[0].Scheme = "https" // its handshakes get no answer
	s := start(t, counted, Settings{Upstreams: upstreams, Timeouts: Timeouts{Dial: time.Hour}})
	var closed atomic.Int64
	for range maxOrphans + extra {
		client, upstream := s.send(get), accept()
		check.Must(t, client.Close())
		go func() {
			if _, err := io.Copy(io.Discard, upstream); !isTimeout(err) {
				closed.Add(1)
			}
		}()
	}
	check.Same(t, "failed", s.idle("GET").Failed, 0)
	check.Until(t, patience, "the dials past the bound to end", func() bool { return closed.Load() >= extra })
	check.Same(t, "dials that have ended", closed.Load(), extra)
}
