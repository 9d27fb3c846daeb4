package datasource

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"github.com/spillway-go/spillway/rules"
	"github.com/spillway-go/spillway/rules/sentinel"
)

// Sentinel reads the documents of source as Sentinel's JSON, as [sentinel.Read] does, so
// that what a Sentinel dashboard publishes keeps working. An empty dialect or kind is detected
// from the fields of each document. Name them if you can: an edit may leave only fields
// that fit several kinds, and is then refused.
//
// Only [] clears a document's rules. Empty content, which Sentinel takes for the same, is
// refused like any bad document, and the last good rules stay in force. Gateway rules find
// their API groups in the other documents of the source.
//
// Where the rules differ from Sentinel's, [Document.Notes] says so.
func Sentinel(source Source, dialect sentinel.Dialect, kind sentinel.Kind) Source {
	return sentinelSource{source, dialect, kind}
}

type sentinelSource struct {
	Source
	dialect sentinel.Dialect
	kind    sentinel.Kind
}

func (s sentinelSource) Run(ctx context.Context, deliver Deliver) error {
	r := sentinelReader{dialect: s.dialect, kind: s.kind}
	return s.Source.Run(ctx, func(u Update) map[string]error {
		if u.Err == nil && len(u.Documents) > 0 {
			u.Documents = r.read(u.Documents)
		}
		return deliver(u)
	})
}

// A sentinelReader converts the documents of one source, each only when it has changed.
type sentinelReader struct {
	dialect sentinel.Dialect
	kind    sentinel.Kind
	last    map[string]*conversion
	// groups has the last good version of each document of API groups, so that a bad
	// version takes no paths away from the gateway rules.
	groups []sentinel.Document
}

func (r *sentinelReader) read(documents []Document) []Document {
	conversions := make(map[string]*conversion, len(documents))
	var groups []sentinel.Document
	digest := sha256.New()
	for _, d := range documents {
		c := r.convert(d)
		conversions[d.Name] = c
		if group, ok := r.groupsIn(c); ok {
			groups = append(groups, group)
			fmt.Fprintf(digest, "%d:%s", len(group.Data), group.Data)
		}
	}
	r.last = conversions
	r.groups = groups

	documents = slices.Clone(documents)
	for i := range documents {
		d := &documents[i]
		c := conversions[d.Name]
		var with []sentinel.Document
		d.Basis = ""
		if len(groups) > 0 && c.kind() == sentinel.Gateway {
			with = groups
			d.Basis = string(digest.Sum(nil))
		}
		if d.Basis != c.basis {
			c = newConversion(c.document, with, d.Basis)
			conversions[d.Name] = c
		}
		d.Parse = c.parse
		d.Notes = c.notes
	}
	return documents
}

func (r *sentinelReader) convert(d Document) *conversion {
	if last := r.last[d.Name]; d.Err == nil && last != nil && bytes.Equal(last.document.Data, d.Data) {
		return last
	}
	document := sentinel.Document{Name: d.Name, Dialect: r.dialect, Kind: r.kind}
	if d.Err == nil {
		document.Data = bytes.Clone(d.Data)
	}
	return newConversion(document, nil, "")
}

// groupsIn returns the API groups that a document stands for, if any.
func (r *sentinelReader) groupsIn(c *conversion) (sentinel.Document, bool) {
	if c.err == nil {
		return c.document, len(c.set.Flow)+len(c.set.Degrade) == 0 && c.kind() == sentinel.APIGroup
	}
	if i := slices.IndexFunc(r.groups, func(g sentinel.Document) bool { return g.Name == c.document.Name }); i >= 0 {
		return r.groups[i], true
	}
	return sentinel.Document{}, false
}

// A conversion is one version of a document, and what it reads as.
type conversion struct {
	document sentinel.Document
	groups   []sentinel.Document // the API groups that it is read with
	basis    string              // identifies those groups
	// kind takes another parse, so it is found only when asked for.
	kind func() sentinel.Kind

	set   rules.Set
	notes []string
	err   error
}

func newConversion(document sentinel.Document, groups []sentinel.Document, basis string) *conversion {
	c := &conversion{document: document, groups: groups, basis: basis}
	c.kind = sync.OnceValue(func() sentinel.Kind { return sentinel.KindOf(document) })
	var notes []sentinel.Note
	c.set, notes, c.err = c.read(document.Data)
	for _, note := range notes {
		if note.Position.File == document.Name { // the documents of groups report their own notes
			c.notes = append(c.notes, note.String())
		}
	}
	return c
}

func (c *conversion) read(data []byte) (rules.Set, []sentinel.Note, error) {
	document := c.document
	document.Data = data
	return sentinel.Read(append([]sentinel.Document{document}, c.groups...)...)
}

// parse is also handed the drafts of an editor.
func (c *conversion) parse(data []byte) (rules.Set, error) {
	if bytes.Equal(data, c.document.Data) {
		return c.set, c.err
	}
	set, _, err := c.read(data)
	return set, err
}
