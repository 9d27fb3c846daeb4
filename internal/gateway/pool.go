package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

// A pool relays requests to the upstreams of one route, in turn.
type pool struct {
	route.Resolver // tells the middleware which path an upstream will get

	members  []*upstream
	turn     atomic.Uint64
	breakers *spillway.Guard
	logger   *zap.Logger
}

func (p *pool) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := newRelay(w)
	if len(p.members) == 1 {
		p.send(x, r, p.members[0], entry.Entry{})
	} else {
		p.rotate(x, r)
	}
	if x.err != nil && !x.answered {
		if status := clientFault(r); status != 0 {
			writeProblem(x, status)
		} else {
			writeUnanswered(x, x.err)
		}
	}
	x.release()
}

// rotate sends a request to the next upstream whose breaker admits it, and to those after
// it for as long as none can be connected to.
func (p *pool) rotate(x *relay, r *http.Request) {
	first, n := p.turn.Add(1)-1, uint64(len(p.members))
	for i := range n {
		member := p.members[(first+i)%n]
		call, err := p.breakers.Entry(context.Background(), member.name)
		if err != nil {
			p.turn.Add(1) // or the next upstream would get this one's share on top of its own
			continue
		}
		if p.send(x, r, member, call); !neverConnected(x.err) {
			return
		}
	}
	if x.err == nil {
		// Every breaker is open. To refuse the request is for the user's rules to decide.
		p.turn.Add(1)
		p.send(x, r, p.members[first%n], entry.Entry{})
	}
}

// send makes one attempt, and leaves its error in x.
func (p *pool) send(x *relay, r *http.Request, member *upstream, call entry.Entry) {
	defer call.Exit()
	x.call, x.err = call, nil
	member.proxy.ServeHTTP(x, r)
	switch {
	case x.err == nil:
	case x.answered || clientFault(r) != 0:
		call.Ignore()
	default:
		call.Fail(x.err)
		p.logger.Warn("an upstream did not answer", zap.String("upstream", member.name), zap.Error(x.err))
	}
}

func neverConnected(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// clientFault returns the status for a request that its own client has spoiled, or else 0.
func clientFault(r *http.Request) int {
	if body, ok := r.Body.(*impatientBody); ok {
		if status := body.fault.Load(); status != 0 {
			return int(status)
		}
	}
	if r.Context().Err() != nil {
		return http.StatusRequestTimeout // one that has closed only its own half still reads this
	}
	return 0
}
