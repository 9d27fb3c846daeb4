package gateway

import (
	"context"
	"maps"
	"net/http"
	"net/textproto"
	"sync"
	"time"
)

const (
	// continueTime is how long an upstream has to say 100 Continue, before the gateway says it.
	continueTime = time.Second
	// maxQueuedInterims is how many interim answers may wait for a slow client. More are dropped.
	maxQueuedInterims = 64
)

// interims passes 1xx answers on to a client, in order and before the final answer.
//
// A transport hands them over on the goroutine that reads the connection, which in HTTP/2 other
// clients' requests share. So they are queued, and written on another goroutine.
type interims struct {
	w       http.ResponseWriter
	dropped bool          // the client speaks HTTP/1.0, and would take a 1xx for the final answer
	proceed chan struct{} // not nil if the client awaits 100 Continue; gets a value when its body may be read

	queueMu sync.Mutex
	queue   []interim

	writeMu   sync.Mutex
	continued bool // the client has had 100 Continue
	closed    bool
}

type interim struct {
	status int
	header http.Header
}

// receive is a transport's Got1xxResponse.
func (in *interims) receive(status int, header textproto.MIMEHeader) error {
	in.queueMu.Lock()
	defer in.queueMu.Unlock()
	if !in.dropped && len(in.queue) < maxQueuedInterims {
		in.queue = append(in.queue, interim{status, http.Header(header)})
		if len(in.queue) == 1 {
			go in.flush(false)
		}
	}
	return nil
}

// close writes what is queued. Nothing is written after that.
func (in *interims) close() { in.flush(true) }

func (in *interims) flush(last bool) {
	in.writeMu.Lock()
	defer in.writeMu.Unlock()
	in.queueMu.Lock()
	queue := in.queue
	in.queue = nil
	in.queueMu.Unlock()
	for _, answer := range queue {
		in.write(answer)
	}
	in.closed = in.closed || last
}

func (in *interims) write(answer interim) {
	isContinue := answer.status == http.StatusContinue
	if in.closed || isContinue && in.continued {
		return
	}
	header := in.w.Header()
	own := maps.Clone(header) // these are for the final answer
	clear(header)
	copyEndToEnd(header, answer.header)
	in.w.WriteHeader(answer.status)
	clear(header)
	maps.Copy(header, own)
	if isContinue {
		in.continued = true
		in.letBodyProceed()
	}
}

// expect notes whether a client holds back its body until it is asked for it.
func (in *interims) expect(body *clientBody) {
	if body.awaitsContinue() {
		in.proceed = make(chan struct{}, 1)
	} else {
		in.continued = body.expectsContinue() // the server said it when a waiter's body was read ahead
	}
}

// awaitContinue returns when the client's body may be read. It leaves it to the upstream to ask
// for the body, so that the upstream can refuse it unsent.
func (in *interims) awaitContinue(ctx context.Context) error {
	if in.proceed == nil {
		return nil
	}
	timer := time.AfterFunc(continueTime, func() { _ = in.receive(http.StatusContinue, nil) }) // it never fails
	defer timer.Stop()
	select {
	case <-in.proceed:
		in.letBodyProceed() // for when the body is sent again
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (in *interims) letBodyProceed() {
	select {
	case in.proceed <- struct{}{}:
	default:
	}
}

// neverAsked reports, after close, whether the client has been left waiting for 100 Continue.
func (in *interims) neverAsked() bool { return in.proceed != nil && !in.continued }
