package rules

import "errors"

// MaxDocumentSize is the size in bytes of the largest document that is read.
const MaxDocumentSize = 16 << 20

// Parse reads a rule document in YAML or JSON.
func Parse(data []byte) (Set, error) { return Parser{}.Parse(data) }

// A Parser reads rule documents. The zero value reads as [Parse] does.
type Parser struct {
	// File names the document in errors.
	File string
	// Key, if set, is where the rules stand in a larger document, such as
	// "limits" or "service.limits". The rest of the document is not looked at.
	Key string
}

// Parse reads a rule document in YAML or JSON.
func (p Parser) Parse(data []byte) (Set, error) {
	return Set{}, errors.ErrUnsupported
}
