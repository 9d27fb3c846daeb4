package etcd

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// checkPause is the time between checks that a quiet watch has missed nothing.
	checkPause = 2 * time.Second
	// answerTimeout bounds connecting, a check and the whole of the first attempt.
	// It leaves time to start from the cache file within Watch's five seconds.
	answerTimeout = 3 * time.Second
	// readTimeout bounds later attempts to connect and read all the documents.
	readTimeout = 8 * time.Second
	// Attempts start between one and two retryPauses apart, at the least.
	retryPause = 500 * time.Millisecond
)

// follow runs one session after another until ctx ends. Each starts from nothing,
// so there is one way to recover from every kind of trouble.
func (s *Source) follow(ctx context.Context, out *publisher) {
	for timeout := answerTimeout; ctx.Err() == nil; timeout = readTimeout {
		retry := time.After(retryPause + rand.N(retryPause))
		if err := s.session(ctx, timeout, out); err != nil && ctx.Err() == nil {
			out.fail(explain(err))
		}
		select {
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// session connects, reads the documents within timeout, and follows them. It
// returns nil if they must be read again but nothing says that etcd is unwell.
func (s *Source) session(ctx context.Context, timeout time.Duration, out *publisher) error {
	opening, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	l, err := s.connect(opening)
	if err != nil {
		return err
	}
	defer l.close()

	// A member that is cut off from its cluster would keep the watch open and silent.
	watching, stopWatching := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer stopWatching()
	// The watch comes first: etcd takes up to 100 ms to catch up a watch that starts in
	// the past. Watch blocks until it is open, and has no timeout of its own.
	stopTimeout := context.AfterFunc(opening, stopWatching)
	changes := l.watcher.Watch(watching, s.keys.Key, s.keys.options()...)
	if !stopTimeout() {
		return opening.Err()
	}

	m, err := readMirror(opening, l.kv, s.keys)
	if err != nil {
		return err
	}
	out.publish(ctx, m.documents)
	return track(watching, l, m, changes, out)
}

// track keeps m up to date for as long as its watch can be trusted.
func track(ctx context.Context, l *link, m *mirror, changes clientv3.WatchChan, out *publisher) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// The client would silently resume the watch on a new connection. But etcd may have been
	// restored from a backup meanwhile, so the session ends instead.
	if l.conn != nil {
		helpers.Go(func() {
			l.awaitDisconnect(ctx)
			cancel()
		})
	}

	checkDue := time.After(checkPause)
	verdicts := make(chan verdict, 1)
	for {
		select {
		case <-ctx.Done():
			return nil

		case response, ok := <-changes:
			switch err := response.Err(); {
			case !ok || ctx.Err() != nil || errors.Is(err, rpctypes.ErrCompacted):
				return nil
			case err != nil:
				return err
			}
			if m.apply(response.Events) {
				out.publish(ctx, m.documents)
			}

		case <-checkDue:
			c := m.claim()
			helpers.Go(func() { verdicts <- c.check(ctx, l.kv) })

		case v := <-verdicts:
			if v.err != nil && ctx.Err() == nil {
				return v.err
			}
			if !m.accept(v) {
				return nil
			}
			out.retry(ctx, m.documents)
			checkDue = time.After(checkPause)
		}
	}
}

func explain(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("etcd does not answer: %w", err)
	}
	return fmt.Errorf("cannot read from etcd: %w", err)
}
