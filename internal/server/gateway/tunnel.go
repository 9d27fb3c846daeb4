package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
)

// upgradesOf returns the Upgrade header of a request that may become a tunnel, or else nil.
// A request that asks for another way to speak HTTP goes on as an ordinary one: inside such a
// tunnel, any number of requests would get past the rules.
func upgradesOf(r *http.Request) []string {
	lines := r.Header["Upgrade"]
	if lines == nil || !r.ProtoAtLeast(1, 1) || !httpguts.HeaderValuesContainsToken(r.Header["Connection"], "Upgrade") {
		return nil
	}
	for protocol := range strings.SplitSeq(strings.Join(lines, ","), ",") {
		name, _, _ := strings.Cut(strings.TrimSpace(protocol), "/")
		switch strings.ToLower(name) {
		case "h2c", "h2", "http", "tls":
			return nil
		}
	}
	return lines
}

// checkUpgrade refuses a 101 that the client has not asked for.
func checkUpgrade(r *http.Request, res *http.Response) error {
	_, writable := res.Body.(io.Writer)
	if !writable || !httpguts.HeaderValuesContainsToken(upgradesOf(r), res.Header.Get("Upgrade")) {
		return errors.New("the upstream switched to a protocol that was not offered")
	}
	return nil
}

// tunnel passes on a 101, and then bytes both ways until both sides have done.
func (x *relay) tunnel(res *http.Response) error {
	if x.upload != nil {
		// The body comes before the new protocol.
		x.interims.letBodyProceed()
		x.upload.wait(0)
		if !x.upload.isWhole() {
			return errors.New("the upstream switched protocols without the request's body")
		}
	}
	header := maps.Clone(res.Header)
	maps.Copy(header, x.w.Header())
	conn, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		return err
	}
	upstream := res.Body.(io.ReadWriteCloser)
	closeBoth := func() { _, _ = conn.Close(), upstream.Close() } // nobody is left to tell
	defer closeBoth()
	stop := context.AfterFunc(x.r.Context(), closeBoth)
	defer stop()

	fmt.Fprint(buffered, "HTTP/1.1 101 Switching Protocols\r\n")
	_ = header.Write(buffered) // the buffer keeps an error for Flush
	fmt.Fprint(buffered, "\r\n")
	if buffered.Flush() != nil {
		return nil // the client has gone, which is how most tunnels end
	}

	// The server may have read bytes that the client sent without waiting for the 101.
	early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
	var writes atomic.Int64
	poured := make(chan struct{}, 2)
	pour := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(countingWriter{to, &writes}, from)
		if err != nil || closeWrite(to) != nil {
			closeBoth()
		}
		poured <- struct{}{}
	}
	go pour(upstream, io.MultiReader(early, conn))
	go pour(conn, upstream)

	// A side that has done may be gone altogether, so the other may then not be silent for good.
	<-poured
	for {
		before := writes.Load()
		select {
		case <-poured:
			return nil
		case <-time.After(x.client.router.stall):
			if writes.Load() == before {
				closeBoth()
			}
		}
	}
}

// A countingWriter counts its writes, which shows whether a copy moves.
type countingWriter struct {
	io.Writer
	writes *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.writes.Add(1)
	return w.Writer.Write(p)
}
