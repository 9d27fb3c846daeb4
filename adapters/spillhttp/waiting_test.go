package spillhttp_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/adapters/spillhttp"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestWaitersDoNotHoldUpTheirHTTP2Connection(t *testing.T) {
	const requests, size = 4, 3 << 20 // the connection's window is 1 MiB
	guard := rig.NewGuard(t, `flow: [{resource: /upload, concurrency: 1, wait: 20s}]`)
	server := httptest.NewUnstartedServer(spillhttp.Middleware(guard)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, err := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, r.Proto, " ", n, " ", err)
	})))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	upload := func(size int) string {
		response, err := server.Client().Post(server.URL+"/upload", "", bytes.NewReader(make([]byte, size)))
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close() //nolint:errcheck // It is only read.
		answer, _ := io.ReadAll(response.Body)
		return string(answer)
	}
	upload(1) // opens the connection that the others share

	held, err := guard.Entry(t.Context(), "POST /upload")
	check.Must(t, err)
	answers := make(chan string)
	for range requests {
		go func() { answers <- upload(size) }()
	}
	for deadline := time.Now().Add(20 * time.Second); guard.Stats("POST /upload").Waiting < requests && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	held.Exit()
	for range requests {
		check.Equal(t, "answer", <-answers, fmt.Sprint("HTTP/2.0 ", size, " <nil>"))
	}
}

func TestAttributeMayComeFromTheBodyOfAWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := rig.NewGuard(t, `flow: [{resource: /login, per: user, rate: 1/min, wait: 1h}]`)
		user := spillhttp.WithAttr("user", func(r *http.Request) string {
			name, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(name))
			return string(name)
		})
		handler := spillhttp.Middleware(guard, user)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(w, r.Body)
		}))
		start := time.Now()
		for i := range 3 {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/login", strings.NewReader("ada")))
			check.Equal(t, "body", w.Body.String(), "ada")
			check.Equal(t, "admitted after", time.Since(start), time.Duration(i)*time.Minute)
		}
	})
}

// A trailing is a body that fills in its request's trailers at its end, as a server's does.
type trailing struct {
	end     chan struct{}
	trailer http.Header
}

func (b trailing) Read([]byte) (int, error) {
	<-b.end
	b.trailer.Set("Checksum", "7")
	return 0, io.EOF
}

func TestTrailersOfAWaiterChangeOnlyWhenItsHandlerReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := rig.NewGuard(t, `flow: [{resource: /a, rate: 1/min, wait: 1h}]`)
		serve(spillhttp.Middleware(guard)(http.NotFoundHandler()), http.MethodPost, "/a")

		body := trailing{make(chan struct{}), http.Header{"Checksum": nil}}
		r := httptest.NewRequest(http.MethodPost, "/a", body)
		r.Trailer = body.trailer
		var got []string
		spillhttp.Middleware(guard)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			r = r.WithContext(r.Context())
			close(body.end)
			synctest.Wait()
			got = append(got, r.Trailer.Get("Checksum"))
			_, _ = io.ReadAll(r.Body)
			got = append(got, r.Trailer.Get("Checksum"))
		})).ServeHTTP(httptest.NewRecorder(), r)
		check.Same(t, "the trailer before and after reading", got, []string{"", "7"})
	})
}
