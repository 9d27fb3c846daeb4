package spillway

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/internal/engine/versions"
)

// firstRulesWithin bounds Watch when its context has no deadline.
const firstRulesWithin = 5 * time.Second

// Watch puts a source's rules in force and follows their changes until
// [Guard.Close]. The rules of all sources, and of [Guard.Load], hold together.
//
// Watch returns once the first rules are in force. ctx bounds only that wait,
// which is five seconds if ctx has no deadline. If the source cannot be read or
// any of its documents is bad, Watch changes nothing and says why.
//
// Later, a bad document keeps its last good rules in force. Its error is logged,
// sent to [OnEvent] and shown by [Guard.Sources].
func (g *Guard) Watch(ctx context.Context, source datasource.Source) error {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, firstRulesWithin)
		defer cancel()
	}
	w := &watcher{guard: g, feed: &feed{name: source.Name()}, firstDone: make(chan struct{}), reader: updateReader{book: g.book}}
	if err := w.start(ctx, source); err != nil {
		return fmt.Errorf("spillway: watch %s: %w", w.feed.name, err)
	}
	return nil
}

// A watcher runs one source.
type watcher struct {
	guard *Guard
	feed  *feed
	ctx   context.Context
	stop  context.CancelFunc

	// The Guard's lock protects the outcome of the start, so that the first
	// delivery and a timeout cannot both decide it.
	decided  bool
	startErr error

	firstDone chan struct{} // closed once the first delivery has been reported
	firstOnce sync.Once

	mu     sync.Mutex // held for a delivery
	reader updateReader
}

func (w *watcher) start(ctx context.Context, source datasource.Source) error {
	g := w.guard
	if err := ctx.Err(); err != nil {
		return err
	}
	w.ctx, w.stop = context.WithCancel(g.life)
	g.mu.Lock()
	if g.life.Err() == nil {
		g.watchers.Go(func() { w.run(source) })
	}
	g.mu.Unlock()

	var err error
	select {
	case <-w.firstDone:
		err = errors.New("the source has stopped without delivering any rules")
	case <-g.life.Done():
	case <-ctx.Done():
		err = fmt.Errorf("no rules arrived: %w", ctx.Err())
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.life.Err() != nil {
		err = ErrClosed
	}
	w.decideStart(err)
	return w.startErr
}

func (w *watcher) decideStart(err error) {
	if !w.decided {
		w.decided, w.startErr = true, err
		if err != nil {
			w.stop()
		}
	}
}

func (w *watcher) endFirst() { w.firstOnce.Do(func() { close(w.firstDone) }) }

func (w *watcher) run(source datasource.Source) {
	defer w.endFirst()
	defer w.stop()
	if err := source.Run(w.ctx, w.deliver); err != nil {
		w.deliver(datasource.Update{Err: fmt.Errorf("the source has stopped: %w", err)})
	}
}

func (w *watcher) deliver(u datasource.Update) map[string]error {
	defer w.endFirst()
	w.mu.Lock()
	documents, failure := w.reader.read(w.feed.name, u)
	events, refused := w.apply(documents, editableOf(u), failure)
	w.mu.Unlock()

	w.guard.reporter.log(events)
	if len(events) > 0 {
		// Close waits for this goroutine, and a listener may call Close.
		told := make(chan struct{})
		go func() {
			defer close(told)
			w.guard.reporter.notify(w.ctx, events)
		}()
		select {
		case <-told:
		case <-w.ctx.Done():
		}
	}
	return refused
}

func (w *watcher) apply(documents []*versions.Document, editable map[string]datasource.Document, failure error) (events []Event, refused map[string]error) {
	g, f := w.guard, w.feed
	g.mu.Lock()
	defer g.mu.Unlock()

	switch {
	case w.ctx.Err() != nil:
		failure = w.ctx.Err()
	case !w.decided:
		if failure == nil {
			failure = g.ledger.OfferWhole(&f.account, documents)
		}
		if failure == nil {
			events = g.enforce(f)
		}
		w.decideStart(failure)
	default:
		if f.failure = failure; failure == nil {
			g.ledger.Offer(&f.account, documents)
		}
		events = g.enforce(f)
	}

	refused = f.account.Refused()
	if failure != nil {
		refused = make(map[string]error)
		for _, d := range documents {
			refused[d.Name] = failure
		}
	} else {
		f.editable = editable
	}
	return events, refused
}
