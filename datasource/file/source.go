package file

import (
	"context"
	"path/filepath"
	"time"

	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/rules"
)

// The pause between two scans. A save is noticed after at most one idle pause, and confirmed after
// one or two busy pauses.
const (
	idlePause = 100 * time.Millisecond
	busyPause = 20 * time.Millisecond
)

// A Source is a [datasource.Source] for a file or a folder. It holds no state,
// so several Guards may watch the same Source.
type Source struct {
	path string
	key  string
}

var _ datasource.Source = (*Source)(nil)

// An Option configures a [Source].
type Option func(*Source)

// WithKey reads the rules under one key of a larger document, such as "limits"
// or "service.limits" in the application's own configuration file. In a folder
// it applies to every file. Such a file cannot be edited through the Guard.
func WithKey(key string) Option {
	return func(s *Source) { s.key = key }
}

// New returns a Source for the file or folder at path. Nothing is read until it
// is run. A relative path is taken from the working directory at that time.
func New(path string, opts ...Option) *Source {
	s := &Source{path: path}
	for _, opt := range opts {
		opt(s)
	}
	return s
}

// Name returns the path as it was given to [New].
func (s *Source) Name() string { return s.path }

// Run delivers the documents, each named by its file's path, and then every
// change to them. The first update holds all of the files, or the reason why
// not. Run returns ctx's error when ctx ends.
func (s *Source) Run(ctx context.Context, deliver datasource.Deliver) error {
	root, err := locate(s.path)
	if err != nil {
		return err
	}
	scanner := scanner{root: root}
	tracker := newTracker(s.key)
	for ctx.Err() == nil {
		snap, whole := scanner.scan()
		if whole {
			if update, ok := tracker.observe(snap, time.Now()); ok {
				s.complete(update.Documents, root)
				refused := deliver(update)
				tracker.applied(update, refused)
			}
		}
		pause := idlePause
		if !whole || tracker.busy() {
			pause = busyPause
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return ctx.Err()
}

// complete sets the Parse or the Editor of each document.
func (s *Source) complete(docs []datasource.Document, root location) {
	for i, doc := range docs {
		switch {
		case s.key != "":
			// The rest of the file is the application's, and may hold its secrets.
			docs[i].Parse = rules.Parser{File: doc.Name, Key: s.key}.Parse
		case doc.Name == root.name:
			docs[i].Editor = editor{root}
		default:
			docs[i].Editor = editor{root.child(filepath.Base(doc.Name))}
		}
	}
}
