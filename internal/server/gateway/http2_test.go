package gateway

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

// speakHTTP2 makes the site's client speak only HTTP/2.
func (s *site) speakHTTP2() *site {
	s.client.Protocols = new(http.Protocols)
	s.client.Protocols.SetHTTP2(true)
	s.client.Protocols.SetUnencryptedHTTP2(true)
	return s
}

// serveTLS returns the settings for a gateway before an upstream that has TLS and offers HTTP/2.
func serveTLS(t *testing.T, handler http.HandlerFunc) (Settings, *tls.Config) {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.Config.MaxHeaderBytes = 8 << 10
	server.StartTLS()
	t.Cleanup(server.Close)
	upstreams := []*url.URL{{Scheme: "https", Host: server.Listener.Addr().String()}}
	trust := &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	return Settings{Upstreams: upstreams, UpstreamCAFile: pemFileOf(t, server)}, trust
}

// upload sends a request whose body the test writes, and whose answer comes on the channel.
func (s *site) upload(path string, trailer http.Header) (*io.PipeWriter, <-chan *http.Response) {
	s.t.Helper()
	body, writer := io.Pipe()
	s.t.Cleanup(func() { _ = writer.Close() })
	r, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+path, body)
	check.Must(s.t, err)
	r.Trailer = trailer
	answer := make(chan *http.Response, 1)
	go func() {
		if response, err := s.client.RoundTrip(r); err == nil {
			answer <- response
		}
	}()
	return writer, answer
}

func TestEveryPairOfProtocols(t *testing.T) {
	mirror := func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		w.Header().Set("X-Seen", r.Proto+" "+r.RequestURI)
		_ = control.Flush()
		for piece := make([]byte, 4); ; _ = control.Flush() {
			if _, err := io.ReadFull(r.Body, piece); err != nil {
				break
			}
			_, _ = w.Write(piece)
		}
		w.Header().Set(http.TrailerPrefix+"Sum", r.Trailer.Get("Sum"))
	}
	secure, trust := serveTLS(t, mirror)
	plain := Settings{Upstreams: serve(t, mirror)}
	for upstreamProto, settings := range map[string]Settings{"HTTP/1.1": plain, "HTTP/2.0": secure} {
		for _, certificate := range []string{"", secure.UpstreamCAFile} {
			for _, clientProto := range []string{"HTTP/1.1", "HTTP/2.0"} {
				t.Run(fmt.Sprintf("%s to %s, TLS %v", clientProto, upstreamProto, certificate != ""), func(t *testing.T) {
					settings.CertFile, settings.KeyFile = certificate, certificate
					s := start(t, counted, settings)
					s.client.TLSClientConfig = trust.Clone()
					if clientProto == "HTTP/2.0" {
						s.speakHTTP2()
					}
					const target = "//a%2Fb;c?d=%;"
					body, answer := s.upload(target, http.Header{"Sum": {"7"}})
					response := receive(t, answer)
					check.Same(t, "the client's protocol", response.Proto, clientProto)
					check.Same(t, "what the upstream saw", response.Header.Get("X-Seen"), upstreamProto+" "+target)
					for range 3 {
						fmt.Fprint(body, "ping")
						expect(t, response.Body, "ping")
					}
					check.Must(t, body.Close())
					check.Same(t, "more of the answer", rest(t, response.Body), "")
					check.Same(t, "trailers", response.Trailer, http.Header{"Sum": {"7"}})
					s.client.CloseIdleConnections()
				})
			}
		}
	}
}

func TestAnswersOfAnHTTP2UpstreamInHTTP1(t *testing.T) {
	settings, _ := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			echo(w, r)
		case "/same":
			w.Header().Set("Content-Length", "9")
			w.WriteHeader(http.StatusNotModified)
		default:
			w.Header().Set("Trailer", "Sum")
			fmt.Fprint(w, "short")
			w.Header().Set("Sum", "7")
		}
	})
	s := start(t, counted, settings)
	response := s.open("GET", "/short", "")
	check.Same(t, "answer", s.text(response), "200 short")
	check.Same(t, "trailers after a body of known length", response.Trailer, http.Header{"Sum": {"7"}})
	check.Same(t, "a length with no body", s.get("/same"), "304 ")
	check.Same(t, "headers past the upstream's limit", s.get("/short", "X-Long", strings.Repeat("x", 16<<10)), problem(431))

	tunnel := s.tunnel()
	fmt.Fprint(tunnel, "ping")
	expect(t, tunnel, "ping")
	check.Must(t, tunnel.Close())
	check.Same(t, "failed", s.idle("GET").Failed, 0)
}

func TestHeaderSizeInHTTP2(t *testing.T) {
	s := start(t, counted, Settings{Upstreams: named(t, "a")}).speakHTTP2()
	check.Same(t, "below the limit", s.get("/", "X-Long", strings.Repeat("x", 31<<10)), "200 a")
	check.Same(t, "past it", s.get("/", "X-Long", strings.Repeat("x", 48<<10)), problem(431))
}

// sendFrames sends an HTTP/2 request with no body, such as net/http's own client would not.
func (s *site) sendFrames(method, host, path string, more ...hpack.HeaderField) *http2.Framer {
	s.t.Helper()
	client := s.send(http2.ClientPreface)
	framer := http2.NewFramer(client, client)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for name, value := range map[string]string{":method": method, ":authority": host, ":path": path, ":scheme": "http"} {
		check.Must(s.t, encoder.WriteField(hpack.HeaderField{Name: name, Value: value}))
	}
	for _, field := range more {
		check.Must(s.t, encoder.WriteField(field))
	}
	check.Must(s.t, framer.WriteSettings())
	check.Must(s.t, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true}))
	return framer
}

func TestHTTP2RequestsThatHTTP1CannotCarry(t *testing.T) {
	s := start(t, counted, Settings{Upstreams: named(t, "a")})
	for _, c := range []struct{ method, host, path, want string }{
		{"GET", "a", "/", "200"}, {"GET /x", "a", "/", "400"}, {"GET", "a b", "/", "400"}, {"GET", "a", "/a b", "400"}, {"GET", "a", "/?a b", "400"},
	} {
		for framer := s.sendFrames(c.method, c.host, c.path); ; {
			frame, err := framer.ReadFrame()
			check.Must(t, err)
			if answer, ok := frame.(*http2.MetaHeadersFrame); ok {
				check.Same(t, fmt.Sprint(c), answer.PseudoValue("status"), c.want)
				break
			}
		}
	}
}

// The upstream would take the start of the next request for the body.
func TestLengthOfAMissingBodyIsNotPassedOn(t *testing.T) {
	upstreams, accept := scripted(t)
	s := start(t, counted, Settings{Upstreams: upstreams, Timeouts: Timeouts{Shutdown: brief}})
	s.sendFrames("DELETE", "a", "/", hpack.HeaderField{Name: "content-length", Value: "5"})
	check.Same(t, "length", accept().request().ContentLength, 0)
}

func TestSlowClientsHintsHoldUpNobodyElse(t *testing.T) {
	sent := make(chan struct{})
	settings, _ := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hints" {
			w.Header().Set("Link", strings.Repeat("x", 256<<10))
			for range 64 { // more than the client's socket holds
				w.WriteHeader(http.StatusEarlyHints)
			}
			close(sent)
			<-r.Context().Done()
		}
	})
	settings.Timeouts = Timeouts{Stall: time.Hour, Shutdown: brief}
	s := start(t, counted, settings)
	s.send(message("GET /hints HTTP/1.1", "Host: a"))
	receive(t, sent)
	check.Same(t, "another client's answer", s.get("/"), "200 ")
}

// nginx, for one, retires a connection after so many requests, and turns away those under way.
func TestRequestThatAnHTTP2UpstreamTurnsAwayIsSentAgain(t *testing.T) {
	upstreams, accept := scripted(t)
	s := start(t, counted, Settings{Upstreams: upstreams, Timeouts: Timeouts{Shutdown: brief}})
	client, ctx := s.dialGRPC()
	stream, err := client.FullDuplexCall(ctx)
	check.Must(t, err)

	greet := func() *http2.Framer {
		upstream := accept()
		expect(t, upstream, http2.ClientPreface)
		framer := http2.NewFramer(upstream, upstream)
		check.Must(t, framer.WriteSettings())
		return framer
	}
	readUntil := func(framer *http2.Framer, end string) (body string) {
		for !strings.HasSuffix(body, end) {
			frame, err := framer.ReadFrame()
			check.Must(t, err)
			if data, ok := frame.(*http2.DataFrame); ok {
				body += string(data.Data())
			}
		}
		return body
	}
	check.Must(t, stream.Send(&testpb.StreamingOutputCallRequest{Payload: ping}))
	retired := greet()
	first := readUntil(retired, "ping")
	check.Must(t, retired.WriteGoAway(0, http2.ErrCodeNo, nil))

	fresh := greet()
	check.Same(t, "what is sent again", readUntil(fresh, "ping"), first)
	check.Must(t, stream.Send(&testpb.StreamingOutputCallRequest{Payload: ping}))
	check.Same(t, "what follows", readUntil(fresh, "ping"), first)
}

func TestReplayIsBounded(t *testing.T) {
	for size, want := range map[int]error{maxKept: nil, maxKept + 1: errNotKept} {
		text := strings.Repeat("0123456789", size)[:size]
		body := replayBuffer{source: strings.NewReader(text)}
		var first, second strings.Builder
		check.Must(t, body.copyTo(&first))
		check.Same(t, "the first copy is whole", first.String() == text, true)
		check.Same(t, "it can be replayed", body.canReplay(), want == nil)
		check.Same(t, "error of the second", fmt.Sprint(body.copyTo(&second)), fmt.Sprint(want))
		check.Same(t, "the second copy is whole", second.String() == text, want == nil)
	}
}

func TestStallsInHTTP2(t *testing.T) {
	large := strings.Repeat("x", 16<<20)
	t.Run("a client that stops sending", func(t *testing.T) {
		s := start(t, counted, Settings{Upstreams: named(t, "a"), Timeouts: Timeouts{Stall: brief}}).speakHTTP2()
		_, answer := s.upload("/", nil)
		check.Same(t, "answer", s.text(receive(t, answer)), problem(408))
		check.Same(t, "failed", s.idle("POST").Failed, 0)
	})
	t.Run("a client that stops reading", func(t *testing.T) {
		upstreams := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, large) })
		s := start(t, counted, Settings{Upstreams: upstreams, Timeouts: Timeouts{Stall: brief}}).speakHTTP2()
		response := s.open("GET", "/", "")
		check.Same(t, "failed", s.idle("GET").Failed, 0)
		_, err := io.ReadAll(response.Body)
		check.Same(t, "the answer is broken", err != nil, true)
	})
	t.Run("an upstream that stops reading", func(t *testing.T) {
		settings, _ := serveTLS(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		settings.Timeouts.Response = brief
		s := start(t, counted, settings).speakHTTP2()
		check.Same(t, "answer", s.text(s.open("POST", "/", large)), problem(504))
		check.Same(t, "failed", s.idle("POST").Failed, 1)
	})
	t.Run("a client that is held up is not stalling", func(t *testing.T) {
		upstreams := serve(t, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second + brief)
			n, _ := io.Copy(io.Discard, r.Body)
			w.(http.Flusher).Flush()
			fmt.Fprint(w, n)
		})
		s := start(t, counted, Settings{Upstreams: upstreams, Timeouts: Timeouts{Stall: time.Second}}).speakHTTP2()
		check.Same(t, "answer", s.text(s.open("POST", "/", large)), fmt.Sprint("200 ", len(large)))
	})
}

func TestWaitersDoNotStallTheirConnection(t *testing.T) {
	const waiters = 24
	s := start(t, `flow: [{resource: "POST /*", concurrency: 1, wait: 1min}]`, Settings{Upstreams: named(t, ""), Timeouts: Timeouts{Shutdown: brief}}).speakHTTP2()
	running, answer := s.upload("/", nil)
	check.Until(t, patience, "a call in flight", func() bool { return s.guard.Stats("POST /*").InFlight == 1 })
	full := make(chan struct{})
	for range waiters {
		body, _ := s.upload("/", nil)
		go func() {
			_, _ = body.Write(make([]byte, streamWindow))
			full <- struct{}{}
		}()
		receive(t, full)
	}
	fmt.Fprint(running, "done")
	check.Must(t, running.Close())
	check.Same(t, "answer", s.text(receive(t, answer)), "200 done")
}

func TestStreamsAreBoundedLikeConnections(t *testing.T) {
	s := start(t, counted, Settings{Upstreams: named(t, "a"), MaxConnections: 2}).speakHTTP2()
	first, answer := s.upload("/", nil)
	check.Until(t, patience, "a call in flight", func() bool { return s.guard.Stats("POST /*").InFlight == 1 })
	s.upload("/", nil)
	check.Until(t, patience, "two calls in flight", func() bool { return s.guard.Stats("POST /*").InFlight == 2 })
	check.Same(t, "a third", s.get("/"), problem(503))
	check.Must(t, first.Close())
	check.Same(t, "the first", s.text(receive(t, answer)), "200 a")
}

// The server resets a stream whose body is unfinished, and curl 7 then drops the answer.
func TestEarlyAnswerComesWellBeforeTheReset(t *testing.T) {
	s := start(t, `flow: [{resource: "*", qps: 0}]`, Settings{Upstreams: named(t, "a"), Timeouts: Timeouts{Shutdown: brief}})
	client := s.send(http2.ClientPreface)
	framer := http2.NewFramer(client, client)
	check.Must(t, framer.WriteSettings())
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for name, value := range map[string]string{":method": "POST", ":scheme": "http", ":authority": "a", ":path": "/"} {
		check.Must(t, encoder.WriteField(hpack.HeaderField{Name: name, Value: value}))
	}
	check.Must(t, encoder.WriteField(hpack.HeaderField{Name: "content-length", Value: "1000000"}))
	began := time.Now()
	check.Must(t, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndHeaders: true}))
	for {
		frame, err := framer.ReadFrame()
		check.Must(t, err)
		if data, ok := frame.(*http2.DataFrame); ok && data.StreamEnded() {
			break
		}
	}
	check.Same(t, "the client had time to read the answer", time.Since(began) >= drainTime, true)
}

// With a small window, a download from a distant upstream takes a round trip for each window.
func TestHTTP2UpstreamMaySendFarAhead(t *testing.T) {
	upstreams, accept := scripted(t)
	s := start(t, counted, Settings{Upstreams: upstreams, Timeouts: Timeouts{Shutdown: brief}})
	client, ctx := s.dialGRPC()
	_, err := client.FullDuplexCall(ctx)
	check.Must(t, err)
	upstream := accept()
	expect(t, upstream, http2.ClientPreface)
	frame, err := http2.NewFramer(upstream, upstream).ReadFrame()
	check.Must(t, err)
	window, _ := frame.(*http2.SettingsFrame).Value(http2.SettingInitialWindowSize)
	check.Same(t, "window", window, 1<<20)
}

func TestHTTP10KeepsTheLengthOfAnAnswerWithTrailers(t *testing.T) {
	settings, _ := serveTLS(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "X-Sum")
		w.Header().Set("Content-Length", "2")
		fmt.Fprint(w, "ok")
		w.Header().Set("X-Sum", "1")
	})
	response := start(t, counted, settings).send(message("GET / HTTP/1.0")).response()
	check.Same(t, "length", response.ContentLength, 2)
	check.Same(t, "body", rest(t, response.Body), "ok")
}
