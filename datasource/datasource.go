// Package datasource defines how rule documents reach a Guard.
//
// A [Source] only fetches bytes. The Guard parses them, skips those that have
// not changed, and keeps the last good version of each document.
package datasource

import (
	"context"
	"errors"

	"github.com/spillway-go/spillway/rules"
)

// A Source delivers rule documents, and delivers them again when they change.
type Source interface {
	// Name identifies the source in logs and status. It must hold no secret.
	Name() string

	// Run delivers the current documents and then each change, one delivery at
	// a time, and returns soon after ctx ends. Trouble that may pass belongs in
	// [Update.Err]: once Run returns, the source is not heard again, and its
	// rules stay in force.
	Run(ctx context.Context, deliver Deliver) error
}

// Deliver hands an update to the Guard and returns when it has been applied.
// The result maps the name of each document that was refused to the reason.
type Deliver func(Update) (refused map[string]error)

// An Update is everything that a source holds at one moment.
type Update struct {
	// Documents are all of the source's documents, changed or not. The good ones
	// apply as one swap, and one that is no longer listed takes its rules with
	// it. An update with no document at all is an error and changes nothing.
	Documents []Document

	// Err is why the source cannot be read. If it is set, Documents is ignored
	// and the rules stay as they are.
	Err error
}

// A Document is one rule document, such as a file.
type Document struct {
	// Name tells the document from the others of its source, and is shown in
	// errors and as the origin of its rules.
	Name string

	// Data is the content. The Guard does not keep it.
	Data []byte

	// Err is why this document cannot be read. Its last good rules stay in force.
	Err error

	// Parse turns Data into rules. If it is nil, Data is a rule document in YAML
	// or JSON.
	Parse func(data []byte) (rules.Set, error)

	// Basis identifies whatever else Parse depends on. The document is parsed again
	// when it changes, as when Data does.
	Basis string

	// Notes say where the rules differ from what Data means in its own format. The
	// Guard logs and shows them once the rules are in force, so they must hold no secret.
	Notes []string

	// Editor lets the document be changed through the Guard, as the dashboard does. If it
	// is nil, the document is read-only.
	Editor Editor
}

// ErrConflict means that a document was not written, because someone else changed it first.
var ErrConflict = errors.New("the document has changed since it was read, so nothing was written")

// An Editor reads and writes one document where it is kept. It must be safe for concurrent
// use. What it writes reaches the Guard like any other change: its source delivers it.
type Editor interface {
	// Read returns what the document holds now.
	Read(ctx context.Context) ([]byte, error)
	// Replace writes data, all or nothing, if the document still holds old. If it does
	// not, the error matches [ErrConflict].
	Replace(ctx context.Context, old, data []byte) error
}
