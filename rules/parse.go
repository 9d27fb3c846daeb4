package rules

import "github.com/spillway-go/spillway/internal/syntax/doctree"

// MaxDocumentSize is the size in bytes of the largest document that is read.
const MaxDocumentSize = 16 << 20

// Parse reads a rule document in YAML or JSON. It returns the rules as they are
// written, without defaults filled in, or else an empty Set and an [*Error].
func Parse(data []byte) (Set, error) { return Parser{}.Parse(data) }

// A Parser reads rule documents. The zero value reads as [Parse] does.
type Parser struct {
	// File names the document in errors.
	File string
	// Key, if set, is where the rules stand in a larger document, such as
	// "limits" or "service.limits". The rest of the document is not looked at.
	Key string
	// Names, if not nil, keeps rule names unique over several documents. Parse
	// refuses the names in it and adds those it finds, even when it fails.
	Names map[string]Position
}

// Parse reads a rule document as the function [Parse] does.
func (p Parser) Parse(data []byte) (Set, error) {
	r := newReport(p.File, p.Names)
	root := p.locate(data, r)
	if root == nil {
		return Set{}, r.err()
	}
	return readSet(root, r)
}

func readSet(root *doctree.Node, r *report) (Set, error) {
	set := readDocument(root, r)
	if err := r.err(); err != nil {
		return Set{}, err
	}
	return set, nil
}

// locate returns the node that holds the rules, or reports why there is none.
func (p Parser) locate(data []byte, r *report) *doctree.Node {
	if len(data) > MaxDocumentSize {
		r.add(startOfDocument, "", "the document is larger than 16 MiB; split it into several")
		return nil
	}
	text, err := doctree.Decode(data)
	if err != nil {
		r.addTreeError(err)
		return nil
	}
	if isSentinelJSON(text) {
		r.add(startOfDocument, "", sentinelMessage)
		return nil
	}
	root, err := doctree.Read(text)
	if err == nil && p.Key != "" {
		root, err = root.Find(p.Key)
	}
	switch {
	case err != nil:
		r.addTreeError(err)
	case root == nil:
		r.add(startOfDocument, "", "the key "+doctree.Quote(p.Key)+` is missing; add it, with "flow: []" under it to mean no rules`)
	case root.Kind == doctree.Null && p.Key != "":
		r.add(root, "", "the key "+doctree.Quote(p.Key)+` has no content; write "flow: []" under it to mean no rules`)
	default:
		return root
	}
	return nil
}
