package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/redis/rueidis"

	"github.com/spillway-go/spillway/internal/engine/store"
)

const (
	clusterSlots = 16384
	// triesPerMaster is how many random keys are drawn for each master, to find one of its own.
	triesPerMaster = 64
)

// A line is one client of Redis, or the reason why there is none.
type line struct {
	client rueidis.Client
	err    error
	broken chan struct{} // told when a master is given up

	slots []*master // of a Redis Cluster
	rest  master    // of all other keys: the only one, or in a Redis Cluster nobody

	// Once the line is in service, only the batch under way uses these, and the masters.
	partial bool // some master is given up
	batches uint64
}

// A master is the server that holds some keys. It is given up by itself, so that the
// others of a Redis Cluster go on counting.
type master struct {
	err      error // why it is given up
	failures int   // batches in a row
	noted    uint64
}

func (s *Store) masterOf(l *line, key store.Key) *master {
	if l.slots == nil {
		return &l.rest
	}
	command := l.client.B().Get().Key(s.name(key)).Build()
	return l.slots[command.Slot()]
}

// note counts the outcome of a batch, once for each master in it.
func (l *line) note(jobs []*job) {
	l.batches++
	for _, j := range jobs {
		m := j.master
		if m.noted == l.batches {
			continue
		}
		if m.noted = l.batches; j.err == nil {
			m.failures = 0
		} else if m.failures++; m.failures == giveUpAfter {
			m.err, l.partial = j.err, true
			select {
			case l.broken <- struct{}{}:
			default:
			}
		}
	}
}

// connect returns a line on which one master at least can write.
func (s *Store) connect() (*line, error) {
	client, err := rueidis.NewClient(s.client)
	if err != nil && s.nodes != nil { // those in the URL may be the only ones that are down
		others := s.client
		others.InitAddress = s.nodes
		client, err = rueidis.NewClient(others)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	ctx, cancel := context.WithTimeout(s.life, s.client.Dialer.Timeout)
	defer cancel()
	l, masters := &line{client: client, broken: make(chan struct{}, 1)}, 1
	if client.Mode() == rueidis.ClientModeCluster {
		s.nodes = slices.Collect(maps.Keys(client.Nodes()))
		masters, err = l.readSlots(ctx)
	}
	if err != nil {
		err = s.explain(err)
	} else {
		err = s.probe(ctx, l, masters)
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	return l, nil
}

// readSlots learns from the first node to answer which master has each slot, and returns
// how many there are.
func (l *line) readSlots(ctx context.Context) (int, error) {
	nodes := l.client.Nodes()
	answers := make(chan rueidis.RedisResult, len(nodes))
	for _, node := range nodes {
		go func() { answers <- node.Do(ctx, node.B().ClusterSlots().Build()) }()
	}
	var ranges []rueidis.RedisMessage
	err := errors.New("the cluster has no node")
	for i := 0; i < len(nodes) && err != nil; i++ {
		ranges, err = (<-answers).ToArray()
	}
	if err != nil {
		return 0, err
	}

	l.slots = slices.Repeat([]*master{&l.rest}, clusterSlots)
	byID := make(map[string]*master)
	for _, r := range ranges {
		first, last, id, ok := slotRange(r)
		if !ok {
			return 0, errors.New("the answer to CLUSTER SLOTS is malformed")
		}
		if byID[id] == nil {
			byID[id] = new(master)
		}
		for slot := first; slot <= last; slot++ {
			l.slots[slot] = byID[id]
		}
	}
	return len(byID) + 1, nil
}

// slotRange reads [first, last, [host, port, id], replicas...].
func slotRange(m rueidis.RedisMessage) (first, last int64, id string, ok bool) {
	fields, _ := m.ToArray()
	if len(fields) < 3 {
		return 0, 0, "", false
	}
	node, _ := fields[2].ToArray()
	if len(node) < 3 {
		return 0, 0, "", false
	}
	first, errFirst := fields[0].AsInt64()
	last, errLast := fields[1].AsInt64()
	id, errID := node[2].ToString()
	return first, last, id, errors.Join(errFirst, errLast, errID) == nil && first >= 0 && last < clusterSlots
}

// probe gives up the masters that cannot write: a replica or a full Redis would accept the
// connection, and then fail every call. It returns an error if none can.
func (s *Store) probe(ctx context.Context, l *line, masters int) (err error) {
	probes := make(map[*master]*job)
	for tries := masters * triesPerMaster; tries > 0 && len(probes) < masters; tries-- {
		j := new(job)
		j.Op, j.Limit = store.Ping, store.Limit{Algorithm: store.FixedWindow, Size: 1, Unit: 1}
		rand.Read(j.Key[:])
		probes[s.masterOf(l, j.Key)] = j
	}
	var wg sync.WaitGroup
	for _, j := range probes {
		wg.Go(func() { s.run(ctx, l.client, new(batch), []*job{j}) })
	}
	wg.Wait()

	writable := false
	for m, j := range probes {
		if m.err = j.err; j.err != nil {
			l.partial, err = true, j.err
		} else {
			writable = true
		}
	}
	if writable {
		return nil
	}
	return err
}
