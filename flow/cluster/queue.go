package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/internal/engine/store"
	"github.com/spillway-go/spillway/internal/engine/store/redisscript"
)

// mostJobs bounds a batch, and with it how long a script keeps Redis from its other clients.
const mostJobs = 512

var errBacklog = errors.New("no answer in time: too many calls are ahead")

// A queue gathers the requests that arrive while a batch is under way, to go in the next.
// So a lone call is sent at once, and a crowd shares its round trips.
type queue struct {
	mu      sync.Mutex
	pending []*job
	sending bool

	batch batch // only the sender uses it
}

type job struct {
	redisscript.Job
	deadline time.Duration // by the store's stopwatch
	master   *master
	err      error
	done     chan struct{}
	claimed  atomic.Bool // by the sender that has finished it, or the caller that has left
}

var jobs = sync.Pool{New: func() any { return &job{done: make(chan struct{}, 1)} }}

// submit sends a request and waits for the reply. It needs no timer: each batch ends by
// the deadline of its oldest job, and the one before it no later.
func (s *Store) submit(ctx context.Context, r store.Request) (store.Reply, error) {
	j := jobs.Get().(*job)
	j.Request, j.Reply, j.deadline = r, store.Reply{}, s.waited.read()+s.timeout
	j.claimed.Store(false)

	if s.queue.add(j) {
		// Sending it here spares two switches of goroutine, but cannot be interrupted.
		if end, ok := ctx.Deadline(); ok && time.Until(end) < s.timeout || s.sendBatch() {
			go s.sendAll()
		}
	}
	if ended := ctx.Done(); ended == nil {
		<-j.done
	} else {
		select {
		case <-j.done:
		case <-ended:
			if j.claimed.CompareAndSwap(false, true) {
				return store.Reply{}, ctx.Err()
			}
			<-j.done
		}
	}
	defer jobs.Put(j)
	return j.Reply, j.err
}

// add queues a job, and reports whether the caller has become the sender.
func (q *queue) add(j *job) (sends bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pending = append(q.pending, j)
	sends, q.sending = !q.sending, true
	return sends
}

func (s *Store) sendAll() {
	for s.sendBatch() {
		continue
	}
}

// sendBatch sends the oldest jobs, and reports whether the caller is still the sender.
func (s *Store) sendBatch() (more bool) {
	q, b := &s.queue, &s.queue.batch
	q.mu.Lock()
	n := min(len(q.pending), mostJobs)
	b.jobs = append(b.jobs[:0], q.pending[:n]...)
	if n == len(q.pending) {
		q.pending = q.pending[:0]
	} else {
		q.pending = q.pending[n:]
	}
	q.mu.Unlock()

	// A job that has next to no time left would only break the connection for the others.
	cutoff, due := s.waited.read()+s.timeout/4, b.jobs
	for ; len(due) > 0 && due[0].deadline < cutoff; due = due[1:] {
		s.finish(due[0], s.explain(errBacklog))
	}
	if len(due) > 0 {
		s.send(due)
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	q.sending = len(q.pending) > 0
	return q.sending
}

func (s *Store) send(due []*job) {
	s.using.Lock()
	defer s.using.Unlock()
	l := s.line.Load()
	due = slices.DeleteFunc(due, func(j *job) bool {
		err := l.err
		if err == nil {
			j.master = s.masterOf(l, j.Key)
			err = j.master.err
		}
		if err != nil {
			s.finish(j, err)
		}
		return err != nil
	})
	if len(due) == 0 {
		return
	}
	s.waited.start(due[0].deadline)
	s.run(context.Background(), l.client, &s.queue.batch, due)
	s.waited.stop()
	l.note(due)
	for _, j := range due {
		j.Reply.Partial = j.err == nil && l.partial
		s.finish(j, j.err)
	}
}

// finish hands a job back to its caller. If that has left, what it was granted goes back.
func (s *Store) finish(j *job, err error) {
	if j.err = err; j.claimed.CompareAndSwap(false, true) {
		j.done <- struct{}{}
	} else if err == nil && j.Op == store.Take && j.Reply.Granted {
		j.Op, j.Ticket, j.deadline = store.Refund, j.Reply.Ticket, s.waited.read()+s.timeout
		s.queue.add(j)
	}
}
