package doctree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"text/scanner"
	"unicode"
	"unicode/utf8"
)

// ReadLooseJSON returns the tree of a JSON text that may also have comments, single
// quotes, unquoted keys and extra commas. A text with no content is a Null. After an
// unquoted key, the columns of its line count the quotes that it lacks.
func ReadLooseJSON(text string) (*Node, error) {
	data := []byte(text)
	if !json.Valid(data) {
		var err error
		data, err = tighten(text)
		if err != nil {
			return nil, err
		}
		if len(bytes.TrimSpace(data)) == 0 {
			return &Node{Line: 1, Column: 1}, nil
		}
		text = string(data)
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(struct{}))); ok {
			at := int(syntax.Offset) - 1
			return nil, errorAt(text, at, "not valid JSON: "+quotedLetter.ReplaceAllString(syntax.Error(), "character")+"; "+likelyJSONFix(text[at:]))
		}
	}
	return ReadValidJSON(text + " ") // the space ends a text that is one literal
}

// likelyJSONFix is given the text from a syntax error on.
func likelyJSONFix(rest string) string {
	switch r, _ := utf8.DecodeRuneInString(rest); {
	case r == '`':
		return "remove the Markdown code fence"
	case r == '#':
		return "comments start with //, not with #"
	case strings.ContainsRune("“”‘’", r):
		return "replace the curly quotes with straight ones"
	case r > unicode.MaxASCII && !unicode.IsLetter(r):
		return fmt.Sprintf("replace the character %U with plain punctuation or a plain space", r)
	case unicode.IsLetter(r):
		return "put text in quotes, and write numbers in digits"
	}
	return "check the commas, quotes and brackets up to here"
}

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	requote  = strings.NewReplacer(`\\`, `\\`, `\'`, `'`, `\"`, `\"`, `"`, `\"`)
)

// tighten respells loose JSON as strict JSON, line for line. Go has the same tokens, so
// its scanner finds them. Whether they make a document is for encoding/json to say.
func tighten(text string) ([]byte, error) {
	text = lineEnds.Replace(text)
	var s scanner.Scanner
	s.Init(strings.NewReader(text))
	s.Mode = scanner.GoTokens &^ (scanner.SkipComments | scanner.ScanRawStrings)
	s.Whitespace = 0
	s.Error = func(*scanner.Scanner, string) {}

	out := make([]byte, 0, len(text))
	var last rune            // the last token that is not blank
	var lastAt, lastSize int // where out has it
	for token := s.Scan(); token != scanner.EOF; token = s.Scan() {
		word := text[s.Offset:s.Pos().Offset]
		switch {
		case token == scanner.Comment && word[1] == '*' && !strings.HasSuffix(word[2:], "*/"):
			return nil, errorAt(text, s.Offset, "this comment never ends; close it with */")
		case token == scanner.Comment, token == ',' && strings.ContainsRune("[{,", last):
			out = appendBlanks(out, word)
			continue
		case token == ' ', token == '\t', token == '\n':
			out = append(out, word...)
			continue
		case token == scanner.Char && len(word) > 1 && strings.HasSuffix(word, "'"):
			word = `"` + requote.Replace(word[1:len(word)-1]) + `"`
		case token == ':' && last == scanner.Ident:
			rest := string(out[lastAt:])
			out = append(out[:lastAt], `"`+rest[:lastSize]+`"`+rest[lastSize:]...)
		case last == ',' && (token == ']' || token == '}'):
			out[lastAt] = ' '
		}
		last = token
		lastAt = len(out)
		lastSize = len(word)
		out = append(out, word...)
	}
	return out, nil
}

// appendBlanks appends white space that has the lines and columns of text.
func appendBlanks(out []byte, text string) []byte {
	for _, r := range text {
		if r != '\n' {
			r = ' '
		}
		out = append(out, byte(r))
	}
	return out
}
