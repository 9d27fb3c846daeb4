package spillway

import (
	"context"
	"sync"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/ledger"
	"github.com/spillway-go/spillway/internal/registry"
	"github.com/spillway-go/spillway/internal/rulebook"
)

// A Guard decides which calls may go ahead. Make one with [New]. It is safe for
// concurrent use, and shares nothing with other Guards.
type Guard struct {
	origin    time.Time
	resources *registry.Registry
	reporter  *reporter

	mu     sync.Mutex // held to change the rules; calls never take it
	book   *rulebook.Book
	ledger ledger.Ledger
	feeds  []*feed // those that Sources lists
	loaded *feed   // the feed of Load

	life     context.Context // ends at Close
	end      context.CancelFunc
	watchers sync.WaitGroup
}

// New returns a Guard with no rules, which admits and counts every call.
func New(opts ...Option) *Guard {
	s := settings{maxResources: defaultMaxResources}
	for _, opt := range opts {
		opt(&s)
	}

	g := &Guard{origin: time.Now(), reporter: newReporter(s), loaded: &feed{name: loadSource}}
	g.life, g.end = context.WithCancel(context.Background())
	now := g.now
	g.resources = registry.New(registry.Config{
		Capacity:   s.maxResources,
		SharedName: OtherResources,
		NewChain:   func() *entry.Chain { return entry.NewChain(now, s.slots) },
		OnFull:     func() { g.reporter.report(Event{Kind: TableFull}) },
	})
	g.book = rulebook.New(rulebook.Config{
		Resources: g.resources,
		Now:       now,
		Origin:    g.origin,
		OnChange:  g.reporter.breakerChanged,
	})
	return g
}

// Entry asks to start a call to a resource. If the call is admitted, the caller
// must end it with [entry.Entry.Exit].
//
// If it is blocked, the error is an [*entry.BlockError], which matches
// [entry.ErrBlocked]. If ctx has ended, the error is ctx's and the call is not
// counted. With any error, the Entry's methods do nothing.
func (g *Guard) Entry(ctx context.Context, resource string, opts ...entry.Option) (entry.Entry, error) {
	if err := ctx.Err(); err != nil {
		return entry.Entry{}, err
	}
	chain := g.resources.Find(resource)
	if chain == nil {
		chain = g.resources.Add(resource, g.now())
	}
	now := g.now()
	e, err := chain.Enter(ctx, resource, now, opts)
	block, ok := err.(*entry.BlockError) //nolint:errorlint // Enter does not wrap it.
	if !ok {
		return e, err
	}
	if len(block.Resource) > registry.MaxName { // only a custom slot's can be
		block = new(*block)
		block.Resource = g.resources.Shorten(block.Resource)
	}
	g.reporter.blocked(ctx, block, chain, now)
	return e, block
}

// Close stops following the sources, and waits for them to stop. The rules stay
// in force and the Guard goes on deciding calls. A second Close does nothing.
//
// Close does not wait for an [OnEvent] function that is under way, so that one
// may call it.
func (g *Guard) Close() {
	g.mu.Lock()
	g.end()
	g.mu.Unlock()
	g.watchers.Wait()
}

// now returns the time since the Guard was made. It could be negative only for a
// Guard from outside a synctest bubble that is called inside one.
func (g *Guard) now() time.Duration { return max(time.Since(g.origin), 0) }
