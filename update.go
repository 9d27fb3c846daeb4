package spillway

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/internal/engine/rulebook"
	"github.com/spillway-go/spillway/internal/engine/versions"
	"github.com/spillway-go/spillway/rules"
)

// An updateReader turns the updates of one source into rules, and parses only the
// documents that have changed.
type updateReader struct {
	book   *rulebook.Book
	parsed map[string]*versions.Document
}

// read returns the documents of an update, or says what is wrong with it as a whole.
func (r *updateReader) read(source string, u datasource.Update) ([]*versions.Document, error) {
	if u.Err != nil {
		return nil, u.Err
	}
	if len(u.Documents) == 0 {
		return nil, errors.New("the source has no rule document")
	}
	documents := make([]*versions.Document, len(u.Documents))
	parsed := make(map[string]*versions.Document, len(u.Documents))
	for i, d := range u.Documents {
		if parsed[d.Name] != nil {
			return nil, fmt.Errorf("the source has two documents named %q", d.Name)
		}
		documents[i] = r.readDocument(source, d)
		parsed[d.Name] = documents[i]
	}
	r.parsed = parsed
	return documents, nil
}

func (r *updateReader) readDocument(source string, d datasource.Document) *versions.Document {
	if d.Err != nil {
		return &versions.Document{Name: d.Name, Err: d.Err}
	}
	version := digest(d.Data)
	if last := r.parsed[d.Name]; last != nil && last.Version == version && last.Basis == d.Basis {
		return last
	}

	var set rules.Set
	var err error
	if d.Parse == nil {
		set, err = rules.Parser{File: d.Name}.Parse(d.Data)
	} else if set, err = d.Parse(d.Data); err == nil {
		if err = set.Validate(); err != nil {
			err = fmt.Errorf("%s: %w", d.Name, err)
		}
	}
	document := &versions.Document{Name: d.Name, Version: version, Basis: d.Basis, Err: err}
	if err == nil {
		document.Rules, document.Err = r.book.Read(source, d.Name, set, rulesOf(r.parsed[d.Name]))
	}
	if document.Err == nil {
		document.Notes = slices.Clone(d.Notes)
	}
	return document
}
