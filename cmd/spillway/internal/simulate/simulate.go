// Package simulate replays a log through a set of rules, in virtual time.
//
// One goroutine reads the log, names its calls and puts them in order. Another takes them
// through the chains that a Guard would compile, and counts what becomes of them. Neither keeps
// more than a bounded part of the log.
package simulate

import (
	"context"
	"io"
	"net/netip"
	"time"

	"github.com/spillway-go/spillway/rules"
)

// Options say how a log is to be read.
type Options struct {
	// Per are more keys to show the rates of, each of one attribute or several.
	Per [][]string
	// TrustedProxies are the peers whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// LatencyUnit is that of a latency which the log gives as a bare number. With 0, such a
	// number is an error if a rule needs it, unless IgnoreUnitless is set.
	LatencyUnit    time.Duration
	IgnoreUnitless bool
	// NoSpread keeps the calls of a log with whole seconds at the start of their second.
	NoSpread bool
}

// Run replays a log through valid rules. If ctx ends first, it does not wait for a Read
// that is under way.
func Run(ctx context.Context, set rules.Set, log io.Reader, options Options) (*Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	r := newReplay(ctx, set)
	f := newFeed(r.book.Routes(), r.needs, options)
	go f.run(ctx, log)
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case batch, more := <-f.batches:
			if !more {
				return finish(r, f)
			}
			if err := r.play(batch); err != nil {
				return nil, err
			}
		}
	}
}

func finish(r *replay, f *feed) (*Report, error) {
	if f.err != nil {
		return nil, f.err
	}
	r.drain()
	return newReport(r, f), nil
}
