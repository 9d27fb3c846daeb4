package spillsentinel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	sentinelsource "github.com/alibaba/sentinel-golang/ext/datasource"

	"github.com/spillway-go/spillway/datasource"
)

const (
	// rereadAfter is the pause before a source that has no content, or may have stopped
	// watching, is read.
	rereadAfter = time.Second
	// closeWithin is how long Run waits for a source to close.
	closeWithin = time.Second
)

var errBlank = errors.New("the content is empty or has been deleted; write [] for no rules")

// A DataSource is what a [Source] needs of one of Sentinel's data sources.
type DataSource interface {
	Initialize() error
	ReadSource() ([]byte, error)
	Close() error
}

// A Source is a [datasource.Source] that is fed by one of Sentinel's data sources. It
// delivers the content as it is, so wrap it in [datasource.Sentinel] if that is Sentinel's
// JSON.
//
// Sentinel takes empty content to mean no rules, and gets it in the middle of a save. A
// Source never passes it on: the rules stay, and if it lasts for a second it is an error.
// Since Sentinel's file source stops watching at that point, the Source then reads the
// content itself each second, until the data source is heard from again.
type Source struct {
	name string
	open func(sentinelsource.PropertyHandler) (DataSource, error)
}

var _ datasource.Source = (*Source)(nil)

// NewSource returns a Source with a name, which must hold no secret. Each time that it is
// run it calls open for a new data source that has the given handler. It initializes that,
// and closes it in the end.
func NewSource(name string, open func(sentinelsource.PropertyHandler) (DataSource, error)) *Source {
	return &Source{name, open}
}

// Name returns the name that was given to [NewSource].
func (s *Source) Name() string { return s.name }

// Run delivers the content as one document, and then every change to it. It returns ctx's
// error when ctx ends, within a second even if the data source hangs.
func (s *Source) Run(ctx context.Context, deliver datasource.Deliver) error {
	updates := make(chan datasource.Update)
	done := make(chan error, 1)
	go func() { done <- s.follow(ctx, updates) }()
	for {
		select {
		case update := <-updates:
			deliver(update)
		case err := <-done:
			return err
		case <-ctx.Done():
			select {
			case err := <-done:
				return err
			case <-time.After(closeWithin):
				return ctx.Err()
			}
		}
	}
}

// follow makes all calls to the data source, none of which can be interrupted.
func (s *Source) follow(ctx context.Context, updates chan<- datasource.Update) error {
	heard := newHandler()
	source, err := s.open(heard)
	if err != nil {
		return err
	}
	if err := source.Initialize(); err != nil {
		return err // Close would wait for a goroutine that has not been started
	}

	reread := time.NewTimer(rereadAfter)
	defer reread.Stop()
	for ctx.Err() == nil {
		var update datasource.Update
		select {
		case <-ctx.Done():
			continue
		case content := <-heard.newest:
			update = s.updateOf(content, nil)
			if update.Err != nil {
				reread.Reset(rereadAfter)
				continue
			}
			reread.Stop()
		case <-reread.C:
			update = s.updateOf(source.ReadSource())
			reread.Reset(rereadAfter)
		}
		select {
		case <-ctx.Done():
		case updates <- update:
		}
	}
	return errors.Join(ctx.Err(), source.Close())
}

func (s *Source) updateOf(content []byte, err error) datasource.Update {
	switch {
	case err != nil:
		return datasource.Update{Err: fmt.Errorf("read: %w", err)}
	case len(bytes.TrimSpace(content)) == 0:
		return datasource.Update{Err: errBlank}
	}
	return datasource.Update{Documents: []datasource.Document{{Name: s.name, Data: content}}}
}

// A handler keeps the newest content that it has been given, and never holds up a source.
type handler struct {
	// Only a type that embeds this can be a PropertyHandler. Its own Handle, which skips
	// content that it has seen before even if that was refused, is not used.
	*sentinelsource.DefaultPropertyHandler
	newest chan []byte
}

func newHandler() *handler {
	return &handler{new(sentinelsource.DefaultPropertyHandler), make(chan []byte, 1)}
}

func (h *handler) Handle(content []byte) error {
	content = bytes.Clone(content)
	for {
		select {
		case h.newest <- content:
			return nil
		default:
		}
		select {
		case <-h.newest:
		default:
		}
	}
}
