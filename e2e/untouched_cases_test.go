package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
)

// A timing is when an upstream answers.
type timing int

const (
	afterBody     timing = iota
	afterContinue        // the client sends its body only once it has 100 Continue
	duringBody           // the answer begins halfway through the body, and ends after it
	beforeBody           // the whole answer comes halfway through the body, which the upstream then reads
	refusing             // the upstream answers at once, reads nothing and closes
	upgrading            // the answer is 101, and each side then sends its tail
	timings
)

// An exchange is a generated request and the answer to it.
type exchange struct {
	timing          timing
	request, answer message
	interim         []message
}

// A message is a request or an answer, as it is to be written or as it was read.
type message struct {
	First   string // the method and target, or the status
	Header  http.Header
	Body    string
	Trailer http.Header
	Tail    string // what follows an upgrade
}

type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) join(most int, separator string, parts ...string) string {
	chosen := make([]string, g.IntN(most+1))
	for i := range chosen {
		chosen[i] = pick(g, parts...)
	}
	return strings.Join(chosen, separator)
}

func (g generator) target() string {
	segments := []string{"a", "B", "", "%2F", "%2f%41", "a;b=c", ";", "%25", "%ff", "a+b%20c", "*", ":@", "(a)'!", "...", ".a", "%252e", "[1]"}
	path := "/" + g.join(4, "/", segments...)
	if !strings.HasPrefix(path, "//") { // after which the gateway escapes these
		path += g.join(2, "", "é", "\xff", "|", `"`, "{a}", "^", `a\b`, "<>")
	}
	if g.IntN(2) == 0 {
		return path
	}
	return path + "?" + g.join(5, pick(g, "&", ";"), "z=1", "a=2", "a", "", "=", "q=100%", "%zz", "a+b", "é=|", "?", "/../", "%2e%2e")
}

func (g generator) header(names ...string) http.Header {
	header := http.Header{}
	for range g.IntN(6) {
		header.Add(pick(g, names...), pick(g, "a", "a, b", `"c;  d"`, "é", "", strings.Repeat("long", 500)))
	}
	return header
}

var noise = sync.OnceValue(func() string {
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return string(data)
})

func (g generator) bytes() string {
	return noise()[g.IntN(500_000):][:pick(g, 0, 1, 100, 4096, 40_000, 300_000)]
}

// fill gives a message a body in either framing, and perhaps trailers.
func (g generator) fill(m *message, body string) {
	m.Body = body
	if g.IntN(2) == 0 {
		m.Header.Set("Content-Length", fmt.Sprint(len(body)))
		return
	}
	m.Header.Set("Transfer-Encoding", "chunked")
	if g.IntN(2) == 0 {
		m.Trailer = http.Header{"X-Sum": {"1", "2"}, pick(g, "X-Late", "X-Many"): {"3"}}
		if g.IntN(2) == 0 {
			m.Header.Set("Trailer", "X-Sum")
		}
	}
}

func generateExchange(seed uint64, number int) *exchange {
	g := generator{rand.New(rand.NewPCG(seed, uint64(number)))}
	x := &exchange{timing: timing(g.IntN(int(timings)))}
	method := pick(g, "GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PROPFIND")
	x.request = message{
		First:  method + " " + g.target(),
		Header: g.header("Accept", "Accept-Encoding", "Authorization", "Cookie", "Content-Type", "Range", "User-Agent", "X-Many", "X_odd"),
	}
	if method == "OPTIONS" && g.IntN(3) == 0 {
		x.request.First = "OPTIONS *"
	}
	x.request.Header.Set("Host", pick(g, "shop.test", "Shop.Test:8080", "[::1]"))
	x.request.Header.Set("X-Exchange", fmt.Sprint(number))
	x.answer.Header = g.header("Content-Type", "Content-Encoding", "Date", "Location", "Server", "Set-Cookie", "Vary", "X-Many")
	for range g.IntN(3) {
		x.interim = append(x.interim, message{First: pick(g, "102", "103", "199"), Header: g.header("Link", "X-Many")})
	}

	switch {
	case x.timing != afterBody && x.timing != upgrading:
		g.fill(&x.request, g.bytes()+"never empty")
	case method == "POST" || method == "PUT" || g.IntN(2) == 0:
		g.fill(&x.request, g.bytes())
	}
	switch x.timing {
	case afterContinue:
		x.request.Header.Set("Expect", "100-continue")
		x.answer.First = pick(g, "200", "400")
	case duringBody, beforeBody:
		x.answer.First = pick(g, "200", "202", "204")
	case refusing:
		x.answer.First = pick(g, "307", "401", "413", "503")
		x.answer.Header.Set("Connection", "close")
	case upgrading:
		x.answer.First = "101"
		for _, m := range []*message{&x.request, &x.answer} {
			m.Header.Set("Connection", "Upgrade")
			m.Header.Set("Upgrade", "websocket")
			m.Tail = g.bytes()
		}
		return x
	default:
		x.answer.First = pick(g, "200", "204", "206", "302", "304", "404", "500", "599")
	}
	switch {
	case x.answer.First == "204" || x.answer.First == "304":
	case method == "HEAD":
		x.answer.Header.Set("Content-Length", "1234")
	default:
		g.fill(&x.answer, g.bytes())
	}
	return x
}
