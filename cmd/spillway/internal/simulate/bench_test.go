package simulate_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/spillway-go/spillway/cmd/spillway/internal/simulate"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

const benchRules = `
flow:
  - {resource: ["GET /api/*", "GET /search"], shared: true, per: ip, rate: 10/s}
  - {resource: GET /search, qps: 100, wait: 500ms}
  - {resource: POST /checkout, concurrency: 8}
`

const agent = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0 Safari/537.36"

type benchRequest struct {
	at               time.Time
	ip, method, path string
	latency          time.Duration
}

func combinedLine(r benchRequest) string {
	return fmt.Sprintf(`%s - - [%s] "%s %s HTTP/1.1" 200 512 "https://example.com/" %q %.3f`,
		r.ip, r.at.Format(commonTime), r.method, r.path, agent, r.latency.Seconds())
}

func plainLine(r benchRequest) string {
	return fmt.Sprintf(`{"time":%q,"ip":%q,"method":%q,"path":%q,"status":200,"latency":"%dms"}`,
		r.at.Format(time.RFC3339Nano), r.ip, r.method, r.path, r.latency.Milliseconds())
}

func caddyLine(r benchRequest) string {
	return fmt.Sprintf(`{"level":"info","ts":%.6f,"logger":"http.log.access","msg":"handled request","request":{"remote_ip":%q,`+
		`"remote_port":"41342","client_ip":%[2]q,"proto":"HTTP/2.0","method":%q,"host":"example.com","uri":%q,"headers":{"User-Agent":[%q],`+
		`"Accept":["*/*"],"Accept-Encoding":["gzip, deflate, br"]},"tls":{"resumed":false,"version":772,"cipher_suite":4865,"proto":"h2",`+
		`"server_name":"example.com"}},"bytes_read":0,"user_id":"","duration":%.9f,"size":10900,"status":200,`+
		`"resp_headers":{"Server":["Caddy"],"Content-Type":["text/html; charset=utf-8"]}}`,
		float64(r.at.UnixMicro())/1e6, r.ip, r.method, r.path, agent, r.latency.Seconds())
}

// BenchmarkRun replays 500 requests a second, so that an operation is a whole log.
func BenchmarkRun(b *testing.B) {
	for _, c := range []struct {
		name           string
		line           func(benchRequest) string
		lines, clients int
	}{
		{"combined/1k", combinedLine, 1000, 5000},
		{"combined/1M", combinedLine, 1e6, 5000},
		{"combined/1M-clients", combinedLine, 1e6, 1 << 24},
		{"json/1M", plainLine, 1e6, 5000},
		{"caddy/1M", caddyLine, 1e6, 5000},
	} {
		b.Run(c.name, func(b *testing.B) {
			random, at := rand.New(rand.NewPCG(1, 2)), noon
			var log bytes.Buffer
			for i := range c.lines {
				at = at.Add(time.Duration(random.ExpFloat64() * float64(2*time.Millisecond)))
				client := random.IntN(c.clients)
				r := benchRequest{
					at, fmt.Sprintf("10.%d.%d.%d", client>>16, client>>8&255, client&255), "GET", fmt.Sprint("/api/users/", i),
					time.Duration(random.ExpFloat64() * float64(100*time.Millisecond)),
				}
				if kind := random.IntN(10); kind == 0 {
					r.method, r.path = "POST", "/checkout"
				} else if kind < 4 {
					r.path = fmt.Sprint("/search?q=", i)
				}
				fmt.Fprintln(&log, c.line(r))
			}
			set := rig.Parse(b, benchRules)
			b.SetBytes(int64(log.Len()))
			for b.Loop() {
				report, err := simulate.Run(b.Context(), set, bytes.NewReader(log.Bytes()), simulate.Options{})
				if err != nil || report.Calls != int64(c.lines) {
					b.Fatal(report, err)
				}
			}
		})
	}
}
