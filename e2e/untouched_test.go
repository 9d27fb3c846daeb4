package e2e

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"os/exec"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

var (
	exchangeSeed  = flag.Uint64("exchange-seed", 1, "the seed of the requests that go through the gateway")
	exchangeCount = flag.Int("exchanges", 600, "how many of them there are")
)

// Each generated request goes straight to an upstream, and then through the gateway. Both ends
// speak HTTP by hand, since net/http would hide some of what the gateway must not change.
func TestGatewayLeavesRequestsUntouched(t *testing.T) {
	upstream := startRecorder(t)
	rules := saveAs(t, "rules.yaml", `flow: [{resource: "*", concurrency: 1000}]`)
	cmd := exec.CommandContext(t.Context(), build(t, "./cmd/spillway"), "gateway", "--listen=127.0.0.1:0", "--upstream=http://"+upstream.address, "--rules", rules)
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	check.Must(t, err)
	check.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it has been killed
	var gateway string
	_, err = fmt.Fscanf(stdout, "listening on http://%s\n", &gateway)
	check.Must(t, err)

	const clients = 8
	var running sync.WaitGroup
	for first := range clients {
		running.Go(func() {
			// Each keeps its connection for as long as the answers allow.
			straight, proxied := &caller{address: upstream.address}, &caller{address: gateway}
			defer straight.hangUp()
			defer proxied.hangUp()
			for number := first; number < *exchangeCount && !t.Failed(); number += clients {
				x := generateExchange(*exchangeSeed, number)
				if err := compareRoutes(x, upstream, straight, proxied); err != nil {
					t.Errorf("exchange %d of seed %d, %q with timing %d: %v", number, *exchangeSeed, x.request.First, x.timing, err)
				}
			}
		})
	}
	running.Wait()
}

func compareRoutes(x *exchange, upstream *recorder, straight, proxied *caller) error {
	want, err := upstream.record(x, straight)
	if err != nil {
		return fmt.Errorf("straight: %w", err)
	}
	if whole := x.timing == refusing || want[0].Body == x.request.Body; !whole || want[len(want)-1].Body != x.answer.Body {
		return errors.New("the test itself has lost a body")
	}
	got, err := upstream.record(x, proxied)
	if err != nil {
		return fmt.Errorf("through the gateway: %w", err)
	}

	// These are the documented differences.
	want[0].Header.Set("X-Forwarded-For", "127.0.0.1")
	want[0].Header.Set("X-Forwarded-Host", x.request.Header.Get("Host"))
	want[0].Header.Set("X-Forwarded-Proto", "http")
	if x.timing == refusing {
		want[len(want)-1].Header.Del("Connection")
		got[len(got)-1].Header.Del("Connection")
	}
	if !slices.EqualFunc(got, want, func(a, b message) bool { return reflect.DeepEqual(a, b) }) {
		return fmt.Errorf("through the gateway\n%.60q\nbut straight\n%.60q", got, want)
	}
	return nil
}

// A wire is one end of a connection.
type wire struct {
	*net.TCPConn
	in *bufio.Reader
}

func newWire(conn net.Conn) *wire { return &wire{conn.(*net.TCPConn), bufio.NewReader(conn)} }

// send leaves it to the other end to miss what could not be written.
func (w *wire) send(text string) { _, _ = io.WriteString(w, text) }

func lines(header http.Header) string {
	var text strings.Builder
	for name, values := range header {
		for _, value := range values {
			text.WriteString(name + ": " + value + "\r\n")
		}
	}
	return text.String() + "\r\n"
}

func (m *message) requestHead() string { return m.First + " HTTP/1.1\r\n" + lines(m.Header) }
func (m *message) answerHead() string  { return "HTTP/1.1 " + m.First + " Text\r\n" + lines(m.Header) }
func (m *message) isChunked() bool     { return m.Header.Get("Transfer-Encoding") == "chunked" }

// halves returns the body as it is sent, in two parts.
func (m *message) halves() (first, second string) {
	first, second = m.Body[:len(m.Body)/2], m.Body[len(m.Body)/2:]
	if !m.isChunked() {
		return first, second
	}
	chunk := func(text string) string {
		if text == "" {
			return ""
		}
		return fmt.Sprintf("%x\r\n%s\r\n", len(text), text)
	}
	return chunk(first), chunk(second) + "0\r\n" + lines(m.Trailer)
}

func (w *wire) readHead() (message, error) {
	reader := textproto.NewReader(w.in)
	first, err := reader.ReadLine()
	if err != nil {
		return message{}, err
	}
	if answer, ok := strings.CutPrefix(first, "HTTP/1.1 "); ok {
		first, _, _ = strings.Cut(answer, " ")
	}
	header, err := reader.ReadMIMEHeader()
	return message{First: first, Header: http.Header(header)}, err
}

func (w *wire) readBody(m *message) error {
	if !m.isChunked() {
		length, err := strconv.Atoi(cmp.Or(m.Header.Get("Content-Length"), "0"))
		if err != nil {
			return err
		}
		body := make([]byte, length)
		_, err = io.ReadFull(w.in, body)
		m.Body = string(body)
		return err
	}
	body, err := io.ReadAll(httputil.NewChunkedReader(w.in))
	if err != nil {
		return err
	}
	trailer, err := textproto.NewReader(w.in).ReadMIMEHeader()
	m.Body, m.Trailer = string(body), http.Header(trailer)
	return err
}

func (w *wire) readTail(m *message) error {
	tail, err := io.ReadAll(w.in)
	m.Tail = string(tail)
	return err
}

// A recorder is an upstream that plays its part in each exchange, and notes the request.
type recorder struct {
	address string
	playing sync.Map // the *recording for each X-Exchange
}

type recording struct {
	*exchange
	arrived message
	done    chan error
}

func startRecorder(t *testing.T) *recorder {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check.Must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	r := &recorder{address: l.Addr().String()}
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go r.serve(newWire(conn))
		}
	}()
	return r
}

func (r *recorder) serve(w *wire) {
	defer w.Close() //nolint:errcheck // Nobody is left to tell.
	for {
		head, err := w.readHead()
		if err != nil {
			return
		}
		found, ok := r.playing.LoadAndDelete(head.Header.Get("X-Exchange"))
		if !ok {
			return // which the client reports
		}
		x := found.(*recording)
		x.arrived = head
		x.done <- x.play(w)
		if x.timing == refusing || x.timing == upgrading {
			_ = w.CloseWrite()
			_, _ = io.Copy(io.Discard, w.in) // or a reset might overtake the answer
			return
		}
	}
}

func (x *recording) play(w *wire) error {
	for _, interim := range x.interim {
		w.send(interim.answerHead())
	}
	first, second := x.answer.halves()
	answer := x.answer.answerHead() + first + second + x.answer.Tail
	early := 0 // how much of the answer comes before the body is read
	switch x.timing {
	case afterContinue:
		w.send("HTTP/1.1 100 Continue\r\n\r\n")
	case duringBody:
		early = len(answer) - len(second)
	case beforeBody:
		early = len(answer)
	case refusing:
		w.send(answer)
		return nil
	default:
	}
	w.send(answer[:early])
	if err := w.readBody(&x.arrived); err != nil {
		return err
	}
	w.send(answer[early:])
	if x.timing == upgrading {
		return w.readTail(&x.arrived)
	}
	return nil
}

// record returns the request as it has arrived, and then each answer.
func (r *recorder) record(x *exchange, c *caller) ([]message, error) {
	recorded := &recording{exchange: x, done: make(chan error, 1)}
	r.playing.Store(x.request.Header.Get("X-Exchange"), recorded)
	answers, err := c.call(x)
	if err != nil {
		return nil, err
	}
	select {
	case err := <-recorded.done:
		return append([]message{recorded.arrived}, answers...), err
	case <-time.After(patience):
		return nil, fmt.Errorf("the upstream did not get the whole request, and the client got %.60q", answers)
	}
}

// A caller is a client that plays its part in one exchange after another.
type caller struct {
	address string
	wire    *wire
}

func (c *caller) hangUp() {
	if c.wire != nil {
		_ = c.wire.Close()
		c.wire = nil
	}
}

func (c *caller) call(x *exchange) (answers []message, err error) {
	if c.wire == nil {
		conn, err := net.Dial("tcp", c.address)
		if err != nil {
			return nil, err
		}
		c.wire = newWire(conn)
	}
	w := c.wire
	if err := w.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	first, second := x.request.halves()
	now, later := first+second+x.request.Tail, ""
	switch x.timing {
	case afterContinue:
		now, later = "", now
	case duringBody, beforeBody:
		now, later = first, second
	default:
	}
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { w.send(x.request.requestHead() + now) })
	sendTheRest := sync.OnceFunc(func() {
		sending.Wait()
		sending.Go(func() { w.send(later) })
	})

	var answer message
	for {
		if answer, err = w.readHead(); err != nil {
			return nil, err
		}
		if answer.First == "101" || answer.First[0] != '1' {
			break
		}
		answers = append(answers, answer)
		if answer.First == "100" {
			sendTheRest()
		}
	}
	switch {
	case answer.First == "101":
		sending.Wait()
		err = errors.Join(w.CloseWrite(), w.readTail(&answer))
	case strings.HasPrefix(x.request.First, "HEAD "):
		sendTheRest()
	default:
		sendTheRest()
		err = w.readBody(&answer)
	}
	if answer.Header.Get("Connection") != "" || x.timing == refusing {
		sending.Wait()
		c.hangUp()
	}
	return append(answers, answer), err
}
