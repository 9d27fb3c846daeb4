package etcd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spillway-go/spillway/datasource"
)

// restatePause is the least time between two reports of one outage. The cause can differ at each
// attempt, if only by a port number, and the Guard logs each new cause.
const restatePause = 30 * time.Second

// A publisher tells the Guard of documents and outages, and keeps the cache file
// equal to what the Guard has in force.
type publisher struct {
	source  *Source
	deliver datasource.Deliver
	cache   *cacheFile // nil if there is none

	started  bool      // there has been a delivery
	failedAt time.Time // when the present outage was last reported
	inForce  documents
	refusals bool  // the last documents were not all accepted
	cacheErr error // why the cache file is out of date, if it is
}

// publish delivers all the documents that etcd has.
func (p *publisher) publish(ctx context.Context, docs documents) {
	p.started = true
	p.failedAt = time.Time{}
	refused := p.deliver(p.update(docs))
	if p.cache == nil || len(docs) == 0 {
		return
	}

	inForce := make(documents, len(docs))
	accepted := 0
	for key, data := range docs {
		if refused[key] == nil {
			inForce[key] = data
			accepted++
		} else if last, ok := p.inForce[key]; ok {
			inForce[key] = last
		}
	}
	if accepted == 0 && ctx.Err() != nil {
		return // a Guard that has stopped listening refuses good documents too
	}
	p.inForce = inForce
	p.refusals = accepted < len(docs)

	// Only the first of a run of errors is shown: each names a new temporary file.
	if err := p.cache.save(inForce); (err == nil) != (p.cacheErr == nil) {
		p.cacheErr = err
		p.deliver(p.update(docs))
	}
}

// retry publishes docs again if the cache file may be behind: it could not be
// written, or a refused document may have got the rule name that it waited for.
func (p *publisher) retry(ctx context.Context, docs documents) {
	if p.cacheErr != nil || p.refusals {
		p.publish(ctx, docs)
	}
}

// fail reports that etcd cannot be read. At the start, it falls back on the cache file.
func (p *publisher) fail(cause error) {
	if !p.failedAt.IsZero() && time.Since(p.failedAt) < restatePause {
		return
	}
	if !p.started && p.cache != nil {
		if docs, err := p.cache.load(); err != nil {
			cause = fmt.Errorf("%w; and %w", cause, err)
		} else {
			p.inForce = docs
			p.deliver(p.update(docs))
		}
	}
	p.started = true
	p.failedAt = time.Now()
	p.deliver(datasource.Update{Err: cause})
}

func (p *publisher) update(docs documents) datasource.Update {
	var u datasource.Update
	for _, key := range slices.Sorted(maps.Keys(docs)) {
		u.Documents = append(u.Documents, datasource.Document{Name: key, Data: docs[key], Editor: editor{p.source, key}})
	}
	// As an unreadable document, the error is shown beside those of the others and
	// holds none of them back. On its own it would say that they were all deleted.
	if p.cacheErr != nil && len(docs) > 0 {
		u.Documents = append(u.Documents, datasource.Document{Name: "cache file " + p.cache.path, Err: p.cacheErr})
	}
	return u
}
