package etcd

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A keyRange is one key, or all those that begin with it.
type keyRange struct {
	Key    string `json:"key"`
	Prefix bool   `json:"prefix"`
}

func (r keyRange) String() string {
	if r.Prefix {
		return fmt.Sprintf("the prefix %q", r.Key)
	}
	return fmt.Sprintf("the key %q", r.Key)
}

// options returns opts, and what makes a request for r.Key cover all of r.
func (r keyRange) options(opts ...clientv3.OpOption) []clientv3.OpOption {
	if r.Prefix {
		return append(opts, clientv3.WithPrefix())
	}
	return opts
}

// documents maps keys to their values.
type documents map[string][]byte

// A mirror is a copy of a range as it was at one revision.
type mirror struct {
	keys      keyRange
	revision  int64
	documents documents
}

func readMirror(ctx context.Context, kv clientv3.KV, keys keyRange) (*mirror, error) {
	response, err := kv.Get(ctx, keys.Key, keys.options()...)
	if err != nil {
		return nil, err
	}
	m := &mirror{keys: keys, revision: response.Header.Revision, documents: make(documents, len(response.Kvs))}
	for _, pair := range response.Kvs {
		m.documents[string(pair.Key)] = pair.Value
	}
	return m, nil
}

// apply takes in the events that are newer than m, and reports whether there were any.
func (m *mirror) apply(events []*clientv3.Event) bool {
	known := m.revision
	for _, e := range events {
		if e.Kv.ModRevision <= known {
			continue
		}
		if e.Type == clientv3.EventTypeDelete {
			delete(m.documents, string(e.Kv.Key))
		} else {
			m.documents[string(e.Kv.Key)] = e.Kv.Value
		}
		m.revision = e.Kv.ModRevision
	}
	return m.revision > known
}

// A claim says that a range has count keys, of which none is newer than revision.
type claim struct {
	keys            keyRange
	revision, count int64
}

// A verdict says whether a claim holds at etcd's current revision.
type verdict struct {
	claim    claim
	holds    bool
	revision int64
	err      error
}

func (m *mirror) claim() claim {
	return claim{keys: m.keys, revision: m.revision, count: int64(len(m.documents))}
}

// check tests the claim without fetching any value. The range is looked at only
// if something in etcd has been written.
func (c claim) check(ctx context.Context, kv clientv3.KV) verdict {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	head, err := kv.Get(ctx, c.keys.Key, clientv3.WithCountOnly())
	if err != nil {
		return verdict{claim: c, err: err}
	}
	if now := head.Header.Revision; now <= c.revision {
		return verdict{claim: c, holds: now == c.revision, revision: now}
	}
	// The filter leaves out keys, but Count is still that of the whole range.
	newer, err := kv.Get(ctx, c.keys.Key, c.keys.options(clientv3.WithKeysOnly(), clientv3.WithMinModRev(c.revision+1))...)
	if err != nil {
		return verdict{claim: c, err: err}
	}
	return verdict{claim: c, holds: len(newer.Kvs) == 0 && newer.Count == c.count, revision: newer.Header.Revision}
}

// accept takes in a verdict, and reports whether the mirror can still be trusted.
func (m *mirror) accept(v verdict) bool {
	if v.claim != m.claim() {
		return true // the watch has moved on since, so it is alive
	}
	if v.holds {
		m.revision = v.revision
	}
	return v.holds
}
