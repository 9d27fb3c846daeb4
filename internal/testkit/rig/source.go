package rig

import (
	"context"
	"maps"
	"slices"

	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

// A SourceFunc is a source as a user might write it.
type SourceFunc func(context.Context, datasource.Deliver) error

// Name returns "custom".
func (SourceFunc) Name() string { return "custom" }

// Run calls f.
func (f SourceFunc) Run(ctx context.Context, deliver datasource.Deliver) error {
	return f(ctx, deliver)
}

// Docs has the text of each document of a source, by its name.
type Docs map[string]string

// Update returns the documents as a source delivers them.
func (d Docs) Update() (u datasource.Update) {
	for _, name := range slices.Sorted(maps.Keys(d)) {
		u.Documents = append(u.Documents, datasource.Document{Name: name, Data: []byte(d[name])})
	}
	return u
}

// WatchDocs starts a source with the first documents, and returns its way to deliver more.
func (r *Rig) WatchDocs(first Docs) (datasource.Deliver, error) {
	handOver := make(chan datasource.Deliver, 1)
	err := r.Watch(r.T.Context(), SourceFunc(func(ctx context.Context, deliver datasource.Deliver) error {
		handOver <- deliver
		deliver(first.Update())
		<-ctx.Done()
		return ctx.Err()
	}))
	return <-handOver, err
}

// MustWatchDocs is [Rig.WatchDocs] for documents that must be accepted.
func (r *Rig) MustWatchDocs(first Docs) datasource.Deliver {
	r.T.Helper()
	deliver, err := r.WatchDocs(first)
	check.Must(r.T, err)
	return deliver
}
