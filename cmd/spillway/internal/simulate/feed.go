package simulate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"github.com/spillway-go/spillway/cmd/spillway/internal/accesslog"
	"github.com/spillway-go/spillway/internal/engine/rulebook"
)

// batchSize is how many bytes of calls go to the replay together.
const batchSize = 256 << 10

// A feed turns a log into calls, in the order of their arrival. Until batches is closed, the
// other fields belong to the feed's goroutine.
type feed struct {
	batches chan []*call
	err     error

	routes  *rulebook.Router
	needs   needs
	options Options
	namer   *namer
	order   order
	batch   []*call
	size    int

	tally                                  accesslog.Tally
	calls, notRequests                     int64
	timed, withOutcome, weighed, movedBack int64
	proxied                                bool
}

func newFeed(routes *rulebook.Router, n needs, options Options) *feed {
	return &feed{batches: make(chan []*call, 4), routes: routes, needs: n, options: options}
}

func (f *feed) run(ctx context.Context, log io.Reader) {
	defer close(f.batches)
	f.order = order{noSpread: f.options.NoSpread, emit: func(c *call) {
		f.batch = append(f.batch, c)
		f.size += c.size
		if f.size >= batchSize {
			f.send(ctx)
		}
	}}
	f.err = f.read(ctx, log)
	if f.err == nil {
		f.order.flush()
		f.send(ctx)
		f.err = context.Cause(ctx)
	}
}

func (f *feed) send(ctx context.Context) {
	select {
	case f.batches <- f.batch:
	case <-ctx.Done():
	}
	f.batch = make([]*call, 0, len(f.batch))
	f.size = 0
}

func (f *feed) read(ctx context.Context, log io.Reader) error {
	reader, err := accesslog.NewReader(log, f.options.LatencyUnit)
	for err == nil && ctx.Err() == nil {
		var record *accesslog.Record
		record, err = reader.Next()
		if err == nil {
			err = f.take(record, reader.Line())
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	f.tally = reader.Tally()
	switch {
	case f.calls > 0:
		return nil
	case f.tally.Lines == 0:
		return errors.New("the log is empty")
	case f.notRequests > 0:
		return errors.New(`no line has a valid request, such as "GET /path HTTP/1.1"`)
	}
	return fmt.Errorf("no line can be read; %v", f.tally.FirstUnreadable)
}

func (f *feed) take(r *accesslog.Record, line int64) error {
	if r.Unitless != "" && f.needs.latency && !f.options.IgnoreUnitless {
		return fmt.Errorf("line %d: the rules need latencies, and %s has no unit; give --latency-unit s, ms, us or ns, or none if it is no latency",
			line, accesslog.Printable(r.Unitless))
	}
	if f.namer == nil {
		f.namer = newNamer(f.routes, f.needs, f.options, r)
	}
	c := f.namer.name(r)
	if c == nil {
		f.notRequests++
		return nil
	}
	c.line = line
	if r.AtEnd && r.Precise {
		c.at = max(c.at-c.latency, 0)
	} else if r.AtEnd { // it stays a whole second, to be spread like the others
		c.at = max(c.at-c.latency.Round(time.Second), 0)
	}
	f.calls++
	f.proxied = f.proxied || isProxied(r)
	f.timed += count(r.Timed)
	f.withOutcome += count(r.Outcome != accesslog.Unknown)
	f.weighed += count(r.Weight != 1)
	f.movedBack += count(c.at != c.logged)
	f.order.add(c, r.Precise)
	return nil
}

// isProxied reports whether a request says that it was made for another client than its peer.
func isProxied(r *accesslog.Record) bool {
	client, _, _ := strings.Cut(r.Attr("header.x-forwarded-for"), ",")
	if client == "" || client == r.Peer {
		return false
	}
	_, err := netip.ParseAddr(client) // formats have other fields in that place too
	return err == nil
}

func count(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}
