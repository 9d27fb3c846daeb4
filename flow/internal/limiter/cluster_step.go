package limiter

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/store"
	"github.com/spillway-go/spillway/rules"
)

// A ClusterStep is the step that asks the store.
type ClusterStep struct {
	*ClusterPolicy
	identity string
}

// Step returns the rule's step. identity must name the rule alike in every process, and
// across the reloads that are to keep its counts.
func (p *ClusterPolicy) Step(identity string) *ClusterStep {
	return &ClusterStep{p, identity}
}

// request returns a request for the state of a call, whose local key is given.
func (s *ClusterStep) request(op store.Op, c *chain.Call, key keyed.Key, permits int64) store.Request {
	l := s.policy.limitOf(key.Group)
	name := appendText(make([]byte, 0, 256), s.identity)
	if !s.shared {
		name = appendText(name, s.policy.keys.Resource(c))
	}
	if keys := s.policy.keys; keys.HasAttributes() {
		name = binary.AppendUvarint(name, keys.Variant(key))
		for _, attribute := range keys.Per {
			name = appendText(name, keys.Value(c, attribute))
		}
	}
	sum := sha256.Sum256(name)
	return store.Request{Op: op, Key: store.Key(sum[:]), Limit: s.limits[l], Permits: permits}
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

// heir returns the step and the key that now count what s granted to a call. The store
// goes by the limit in each request, so a retired one must not reach it.
func (s *ClusterStep) heir(c *chain.Call, key keyed.Key) (*ClusterStep, keyed.Key) {
	if !s.Local.Retired() {
		return s, key
	}
	if next, ok := chain.Successor(c, func(next *ClusterStep) bool { return next.identity == s.identity }); ok {
		// A limit of 0 has no rate to count at.
		if same := next.policy.keys.Of(c); same.Hash == key.Hash && next.policy.limitOf(same.Group).permits > 0 {
			return next, same
		}
	}
	return s, key
}

// Enter takes the call's permits from the store, or books its turn there.
func (s *ClusterStep) Enter(c *chain.Call, g *chain.Grant) error {
	p := s.policy
	g.Key, g.Charge, g.Store = p.keys.Of(c), chain.Charge{}, chain.StoreAnswer{}
	permits := p.permitsOf(c)
	if permits == 0 {
		return nil
	}
	if s.never(request{share: p.limitOf(g.Key.Group).ordinary, permits: permits}, c.Patience(p.wait)) {
		return p.issuer.Refuse(c, entry.ReasonRate, chain.Never)
	}
	b := s.bookingOf(c)
	if b != nil && b.redeem(c.Start(), permits) {
		g.Charge, g.Place = b.held, b
		return nil
	}

	patience := max(c.Deadline(p.wait, true)-c.Start(), 0)
	if turn := s.refusedUntil(g.Key, permits, c.Start()); turn > c.Start()+patience {
		return p.issuer.Refuse(c, entry.ReasonRate, turn)
	}
	if c.StoreLost() { // asking again would cost the call a timeout for each rule
		return s.fallBack(c, g)
	}
	r := s.request(store.Take, c, g.Key, permits)
	r.Patience = patience
	reply, err := s.store.Do(c.Context(), r)
	c.Restart() // the round trip is not the resource's latency
	turn := c.Start() + reply.Wait

	switch {
	case store.Interrupted(c.Context(), err):
		return c.Interrupt()
	case err != nil:
		c.NoteStoreLost()
		return s.fallBack(c, g)
	case !reply.Granted:
		s.noteRefusal(g.Key, permits, c.Start(), turn)
		return p.issuer.Refuse(c, entry.ReasonRate, turn)
	}
	s.forgetRefusal(g.Key, c.Start())
	g.Charge = chain.Charge{Ticket: reply.Ticket, Permits: permits}
	if reply.Wait > 0 && !p.pretends(c) {
		return s.postpone(c, g, b, r, turn)
	}
	g.Store = chain.StoreAnswer{Current: true, Remaining: reply.Remaining, FreeAt: c.Start() + reply.Reset}
	return nil
}

// never reports whether no state could admit r. That takes no store to tell.
func (s *ClusterStep) never(r request, patience time.Duration) bool {
	switch s.policy.algorithm {
	case rules.FixedWindow:
		return !canCollect(r, patience)
	case rules.LeakyBucket:
		return r.capacity == 0
	default:
		return r.permits > r.capacity
	}
}

func (s *ClusterStep) fallBack(c *chain.Call, g *chain.Grant) error {
	if s.fallback == rules.BlockAll {
		return s.policy.issuer.Refuse(c, entry.ReasonStore, chain.Unknown)
	}
	g.Store.Lost = true
	return nil
}

// Exit gives the permits back if the call did not start after all.
func (s *ClusterStep) Exit(c *chain.Call, g *chain.Grant, o chain.Outcome) {
	if o != chain.Blocked || g.Permits == 0 {
		return
	}
	s, key := s.heir(c, g.Key)
	if r := s.request(store.Refund, c, key, 0); c.StoreLost() {
		go s.refund(r, key, g.Charge, c.Start()) // the call has had its timeout
	} else {
		s.refund(r, key, g.Charge, c.Start())
	}
}

// Weighs is as in [chain.Metered].
func (s *ClusterStep) Weighs() bool { return !s.policy.countsCalls }

// Owe is as in [chain.Metered]. If the store is lost, so is the debt.
func (s *ClusterStep) Owe(c *chain.Call, g *chain.Grant, permits int64, now time.Duration) chain.Charge {
	g.Store.Current = false
	s, key := s.heir(c, g.Key)
	reply, err := s.tell(s.request(store.Owe, c, key, permits))
	s.forgetRefusal(key, now)
	if err != nil || !reply.Granted {
		return chain.Charge{}
	}
	return chain.Charge{Ticket: reply.Ticket, Permits: permits}
}

// Refund is as in [chain.Metered].
func (s *ClusterStep) Refund(c *chain.Call, g *chain.Grant, part chain.Charge, now time.Duration) {
	g.Store.Current = false
	s, key := s.heir(c, g.Key)
	s.refund(s.request(store.Refund, c, key, 0), key, part, now)
}

func (s *ClusterStep) refund(r store.Request, key keyed.Key, part chain.Charge, now time.Duration) {
	r.Op, r.Ticket, r.Permits = store.Refund, part.Ticket, part.Permits
	_, _ = s.tell(r) // if it fails, the permits come free in time
	s.forgetRefusal(key, now)
}

// tell sends a request that is due whatever becomes of the call's context.
func (s *ClusterStep) tell(r store.Request) (store.Reply, error) {
	if r.Limit == (store.Limit{}) {
		return store.Reply{}, nil
	}
	return s.store.Do(context.Background(), r)
}

// Quota is as in [chain.Metered]. It repeats what the store said when it admitted the call,
// unless that has been settled since.
func (s *ClusterStep) Quota(c *chain.Call, g *chain.Grant, now time.Duration) (chain.Quota, bool) {
	switch known := g.Store; {
	case known.Lost || s.policy.issuer.DryRun:
		return chain.Quota{}, false
	case known.Current:
		return chain.Quota{Limit: s.policy.limitOf(g.Key.Group).permits, Remaining: known.Remaining, Reset: max(known.FreeAt-now, 0)}, true
	}
	s, key := s.heir(c, g.Key)
	u, err := s.usage(c, key)
	return u.Quota, err == nil
}

// Usage returns the state that a call like c would meet.
func (s *ClusterStep) Usage(c *chain.Call) (kind.Usage, error) {
	return s.usage(c, s.policy.keys.Of(c))
}

func (s *ClusterStep) usage(c *chain.Call, key keyed.Key) (kind.Usage, error) {
	reply, err := s.tell(s.request(store.Read, c, key, 0))
	s.mu.Lock()
	defer s.mu.Unlock()
	quota := chain.Quota{Limit: s.policy.limitOf(key.Group).permits, Remaining: reply.Remaining, Reset: reply.Reset}
	return kind.Usage{Quota: quota, Used: reply.Used, Waiting: s.waiting[key]}, err
}

// Reset makes the store forget what it has counted for calls like c.
func (s *ClusterStep) Reset(c *chain.Call) error {
	key := s.policy.keys.Of(c)
	_, err := s.tell(s.request(store.Reset, c, key, 0))
	s.forgetRefusal(key, c.Start())
	return err
}
