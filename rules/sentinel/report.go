package sentinel

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spillway-go/spillway/internal/syntax/doctree"
	"github.com/spillway-go/spillway/rules"
)

const (
	// maxReported bounds the faults of a document, and its notes.
	maxReported = 1000
	// maxRepeats is for how many rules the same note is given. The rest are counted.
	maxRepeats = 10
)

// A report gathers the faults and the notes of one document.
type report struct {
	name          string
	faults, notes []rules.Fault
	repeats       map[topic]*repeat
}

// A topic is a note without its place.
type topic struct{ field, message string }

type repeat struct {
	count int
	last  int // the index of the last note that was given
}

func (r *report) isFull() bool { return len(r.faults) > maxReported }

func (r *report) at(n *doctree.Node) rules.Position {
	if n == nil {
		return rules.Position{File: r.name}
	}
	return rules.Position{File: r.name, Line: int(n.Line), Column: int(n.Column)}
}

func (r *report) addFault(n *doctree.Node, rule, field, message string) {
	if !r.isFull() {
		r.faults = append(r.faults, rules.Fault{Position: r.at(n), Rule: rule, Field: field, Message: message})
	}
}

func (r *report) addNote(n *doctree.Node, rule func() string, field, message string) {
	seen := r.repeats[topic{field, message}]
	if seen == nil {
		if len(r.notes) > maxReported {
			return
		}
		if r.repeats == nil {
			r.repeats = make(map[topic]*repeat)
		}
		seen = new(repeat)
		r.repeats[topic{field, message}] = seen
	}
	seen.count++
	if seen.count <= maxRepeats {
		seen.last = len(r.notes)
		r.notes = append(r.notes, rules.Fault{Position: r.at(n), Rule: rule(), Field: field, Message: message})
	}
}

// noteOnce is for a difference that all rules of a sort share.
func (r *report) noteOnce(field, message string) {
	if r.repeats[topic{field, message}] == nil {
		r.addNote(nil, func() string { return "" }, field, message)
	}
}

func (r *report) sortedFaults() []rules.Fault {
	return r.sorted(r.faults, "there are more faults; fix the 1,000 above to see them")
}

func (r *report) sortedNotes() []Note {
	for _, seen := range r.repeats {
		if more := seen.count - maxRepeats; more > 0 {
			r.notes[seen.last].Message += fmt.Sprintf(" (and likewise %d more)", more)
		}
	}
	var notes []Note
	for _, n := range r.sorted(r.notes, "there are more notes than the 1,000 above") {
		notes = append(notes, Note(n))
	}
	return notes
}

// sorted puts list in the order of the document, and cuts it short with a last message.
func (r *report) sorted(list []rules.Fault, more string) []rules.Fault {
	slices.SortStableFunc(list, func(a, b rules.Fault) int {
		return cmp.Or(a.Position.Line-b.Position.Line, a.Position.Column-b.Position.Column)
	})
	if len(list) > maxReported {
		list = append(list[:maxReported], rules.Fault{Position: r.at(nil), Message: more})
	}
	return slices.Compact(list) // some fields are read twice
}
