package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/redis/rueidis"

	"github.com/spillway-go/spillway/internal/redisscript"
	"github.com/spillway-go/spillway/internal/remote"
)

// probeKeys is how many keys a new connection to a Redis Cluster is tried with, so that
// they are likely to reach every master.
const probeKeys = 32

var scriptHash = fmt.Sprintf("%x", sha1.Sum([]byte(redisscript.Source)))

// A batch is the working storage for one round trip.
type batch struct {
	jobs   []*job
	groups []group
	index  map[remote.Key]int // in groups
}

// A group is the jobs for one key, in the order that they arrived.
type group struct {
	jobs []*job
	work []*redisscript.Job // of the same jobs
}

func (b *batch) sort(jobs []*job) {
	if b.index == nil {
		b.index = make(map[remote.Key]int)
	}
	clear(b.index)
	b.groups = b.groups[:0]
	for _, j := range jobs {
		i, ok := b.index[j.Key]
		if !ok {
			i, b.index[j.Key] = len(b.groups), len(b.groups)
			b.groups = slices.Grow(b.groups, 1)[:i+1]
			b.groups[i] = group{b.groups[i].jobs[:0], b.groups[i].work[:0]}
		}
		g := &b.groups[i]
		g.jobs, g.work = append(g.jobs, j), append(g.work, &j.Job)
	}
}

// run carries out jobs and sets the reply or the error of each. It returns the first error.
//
// One script serves all keys, except in a Redis Cluster, where they lie in different slots.
func (s *Store) run(ctx context.Context, client rueidis.Client, b *batch, jobs []*job) (first error) {
	b.sort(jobs)
	scripts := [][]group{b.groups}
	if client.Mode() == rueidis.ClientModeCluster {
		scripts = slices.Collect(slices.Chunk(b.groups, 1))
	}

	results := s.call(ctx, client, scripts, false)
	// A server that has lost the script has not run it, so it is safe to ask again.
	var again []int
	for i := range results {
		if reply, ok := rueidis.IsRedisErr(results[i].Error()); ok && reply.IsNoScript() {
			again = append(again, i)
		}
	}
	if len(again) > 0 {
		lost := make([][]group, len(again))
		for k, i := range again {
			lost[k] = scripts[i]
		}
		for k, result := range s.call(ctx, client, lost, true) {
			results[again[k]] = result
		}
	}

	for i, groups := range scripts {
		data, err := results[i].AsBytes()
		for k := 0; k < len(groups) && err == nil; k++ {
			data, err = redisscript.Read(data, groups[k].work)
		}
		if err != nil {
			err = s.explain(err)
		}
		for _, g := range groups {
			for _, j := range g.jobs {
				j.err = err
			}
		}
		first = cmp.Or(first, err)
	}
	return first
}

// call runs the script once for each list of groups, by its hash or with its source.
func (s *Store) call(ctx context.Context, client rueidis.Client, scripts [][]group, withSource bool) []rueidis.RedisResult {
	commands := make([]rueidis.Completed, len(scripts))
	for i, groups := range scripts {
		keys, args := make([]string, len(groups)), make([]byte, 0, 64*len(groups))
		for k, g := range groups {
			keys[k] = string(hex.AppendEncode(append(make([]byte, 0, 96), s.prefix...), g.work[0].Key[:]))
			args = redisscript.Append(args, g.work)
		}
		if n, requests := int64(len(keys)), rueidis.BinaryString(args); withSource {
			commands[i] = client.B().Eval().Script(redisscript.Source).Numkeys(n).Key(keys...).Arg(requests).Build()
		} else {
			commands[i] = client.B().Evalsha().Sha1(scriptHash).Numkeys(n).Key(keys...).Arg(requests).Build()
		}
	}
	if len(commands) == 1 {
		return []rueidis.RedisResult{client.Do(ctx, commands[0])}
	}
	return client.DoMulti(ctx, commands...)
}

// connect returns a client whose servers have shown that they can write: a replica or a
// full Redis would accept the connection, and then fail every call.
func (s *Store) connect() (rueidis.Client, error) {
	client, err := rueidis.NewClient(s.client)
	if err != nil {
		return nil, s.explain(err)
	}
	probes := make([]*job, 1, probeKeys)
	if client.Mode() == rueidis.ClientModeCluster {
		probes = probes[:probeKeys]
	}
	for i := range probes {
		probes[i] = new(job)
		probes[i].Op, probes[i].Limit = remote.Probe, remote.Limit{Algorithm: remote.FixedWindow, Size: 1, Unit: 1}
		rand.Read(probes[i].Key[:])
	}
	ctx, cancel := context.WithTimeout(s.life, s.client.Dialer.Timeout)
	defer cancel()
	if err := s.run(ctx, client, new(batch), probes); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}
