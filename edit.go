package spillway

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway-go/spillway/datasource"
)

// ErrNotEditable is the error of [Guard.Edit] for a document that no source has, or that its
// source cannot write.
var ErrNotEditable = errors.New("no source has an editable document of this name")

// A Draft is a rule document that one goroutine has opened for editing. It holds no lock: if the
// document changes meanwhile, Save refuses.
type Draft struct {
	guard    *Guard
	feed     *feed
	document datasource.Document
}

// Edit reads a document from where its source keeps it. The names are those that
// [Guard.Sources] gives.
func (g *Guard) Edit(ctx context.Context, source, document string) (*Draft, error) {
	d, err := &Draft{guard: g}, ErrNotEditable
	g.mu.Lock()
	for _, f := range g.feeds {
		if found, ok := f.editable[document]; ok && f.name == source {
			d.feed, d.document = f, found
		}
	}
	g.mu.Unlock()

	if d.feed != nil {
		d.document.Data, err = d.document.Editor.Read(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("spillway: edit %s: %w", document, err)
	}
	return d, nil
}

// Data returns the document as it was read or last saved, comments and attribute values included.
func (d *Draft) Data() []byte { return slices.Clone(d.document.Data) }

// Version identifies [Draft.Data], as in [DocumentStatus].
func (d *Draft) Version() string { return digest(d.document.Data) }

// Check returns why the Guard would refuse data as the document's new content, or nil.
// Faults at a line are in a [*rules.Error].
func (d *Draft) Check(data []byte) error {
	g, next := d.guard, d.document
	next.Data = data
	reader := updateReader{book: g.book}
	version := reader.readDocument(d.feed.name, next)

	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ledger.Try(&d.feed.account, version)
}

// Save checks data, and writes it to the source in place of the document. It is in force
// once the source has delivered it, as on every other Guard that watches the source; the
// document's status then has the Draft's new version.
//
// If the document has changed since it was read, the error matches [datasource.ErrConflict].
func (d *Draft) Save(ctx context.Context, data []byte) error {
	if err := d.Check(data); err != nil {
		return err
	}
	if err := d.document.Editor.Replace(ctx, d.document.Data, data); err != nil {
		return fmt.Errorf("spillway: save %s: %w", d.document.Name, err)
	}
	d.document.Data = slices.Clone(data)
	return nil
}

// editableOf returns the documents that can be edited, by name and without their content.
func editableOf(u datasource.Update) map[string]datasource.Document {
	editable := make(map[string]datasource.Document)
	for _, d := range u.Documents {
		if d.Editor != nil {
			d.Data, d.Err = nil, nil
			editable[d.Name] = d
		}
	}
	return editable
}
