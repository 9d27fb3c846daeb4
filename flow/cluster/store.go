// Package cluster counts the rules that say "cluster: true" in Redis or Valkey, for all
// processes together.
//
//	store, err := cluster.Open("redis://redis.internal:6379", cluster.WithPrefix("shop"))
//	if err != nil {
//		return err // the URL or an option is wrong; Redis may well be down
//	}
//	defer store.Close()
//	guard := spillway.New(spillway.WithStore(store))
//
// Counts go by the clock of Redis, and no permit is leased ahead. While Redis is lost,
// each rule's on_store_error decides.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/internal/engine/store"
)

const (
	// openWithin is how long Open waits to learn whether Redis is there.
	openWithin = 250 * time.Millisecond
	// giveUpAfter is how many batches must fail in a row at a master before calls stop trying it.
	giveUpAfter = 3

	firstRetry, lastRetry = 100 * time.Millisecond, 2 * time.Second
)

var errClosed = errors.New("redis: the store is closed")

// A Store is a connection to Redis that looks after itself. Make one with [Open]. It is
// safe for concurrent use, also by several Guards.
type Store struct {
	settings
	line  atomic.Pointer[line] // nil until the first attempt to connect has ended
	known chan struct{}        // closed then
	using sync.Mutex           // held by the batch under way
	nodes []string             // of a Redis Cluster, as last seen; only stayConnected uses them

	impatient atomic.Int32 // the calls that have waited for that in vain
	queue     queue
	waited    stopwatch

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
}

// Open returns a store on the Redis at a URL:
//
//	redis://[user:password@]host:6379[/db]        one node, or any node of a Redis Cluster
//	redis://host:6379?addr=host2:6379             several nodes of a Redis Cluster
//	redis://host:26379?master_set=NAME&addr=...   Sentinels; see the manual for their password
//	rediss://...                                  any of these over TLS
//	unix:///path/to/socket
//
// It fails only if the URL or an option is wrong. It connects in the background, and
// again whenever it must; it waits a quarter of a second at most for the first attempt.
// No error holds the URL's password.
func Open(url string, opts ...Option) (*Store, error) {
	set, err := newSettings(url, opts)
	if err != nil {
		return nil, fmt.Errorf("cluster: %w", err)
	}
	s := &Store{settings: set, known: make(chan struct{})}
	s.life, s.end = context.WithCancel(context.Background())
	sockets := &sockets{life: s.life, network: s.network, all: make(map[*socket]struct{})}
	s.client.DialCtxFn = sockets.dial
	s.waited.tick, s.waited.overdue = max(s.timeout/ticksPerTimeout, time.Millisecond), sockets.interrupt
	s.workers.Go(s.stayConnected)
	select {
	case <-s.known:
	case <-time.After(openWithin):
	}
	return s, nil
}

// Close disconnects. Rules that count in the store then treat it as lost. A second Close
// does nothing.
func (s *Store) Close() {
	s.end()
	s.workers.Wait()
}

// Do is how a Guard uses the store.
func (s *Store) Do(ctx context.Context, r store.Request) (store.Reply, error) {
	if err := s.ready(ctx); err != nil {
		return store.Reply{}, err
	}
	return s.submit(ctx, r)
}

// ready returns why Redis cannot be asked, or nil.
func (s *Store) ready(ctx context.Context) error {
	if l := s.line.Load(); l != nil {
		return l.err
	}
	if s.impatient.Load() < giveUpAfter {
		select {
		case <-s.known:
			return s.line.Load().err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(s.timeout):
			s.impatient.Add(1)
		}
	}
	return s.explain(errors.New("not connected yet"))
}

// stayConnected opens a new line whenever the one in service does not reach every master,
// until Close.
func (s *Store) stayConnected() {
	defer s.replace(&line{err: errClosed})

	for pause := firstRetry; s.life.Err() == nil; pause = min(2*pause, lastRetry) {
		l, err := s.connect()
		if err != nil {
			l = &line{err: err}
		}
		var retry <-chan time.Time
		if err != nil || l.partial {
			retry = time.After(pause)
		}
		s.replace(l)
		select {
		case <-retry:
		case <-l.broken:
			pause = firstRetry / 2
		case <-s.life.Done():
		}
	}
}

// replace puts a line in service, and closes the last one once no batch is using it.
func (s *Store) replace(l *line) {
	old := s.line.Swap(l)
	if old == nil {
		close(s.known)
	} else if old.client != nil {
		s.using.Lock()
		s.using.Unlock() //nolint:staticcheck // a later batch finds the new line, and need not wait for Close
		old.client.Close()
	}
}

// explain names the server in an error. It does not wrap it, or a timeout of ours would
// pass for that of the caller's context.
func (s *Store) explain(err error) error {
	// A server repeats the arguments of a command that it lacks, and those of AUTH are secret.
	text, _, _ := strings.Cut(err.Error(), ", with args")
	return fmt.Errorf("redis at %s: %s", s.client.InitAddress[0], text)
}
