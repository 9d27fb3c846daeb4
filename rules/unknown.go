package rules

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spillway-go/spillway/internal/doctree"
)

// unknown reports an entry whose key is not in the vocabulary.
func (d *draft) unknown(e doctree.Entry) {
	key := e.Key.Text
	for _, f := range d.inapplicable {
		if indexWord([]string{f.name}, key) == 0 {
			d.report.add(e.Key, f.name, fmt.Sprintf("does not apply to %s rules, which %s; remove it", d.kind, f.reason))
			return
		}
	}
	if field := d.strayedFrom(e); field != "" {
		d.report.add(e.Key, "", fmt.Sprintf("unknown field; if it is a part of %s, indent it under that or put it inside its { }, or else %s", field, d.suggest(e)))
		return
	}
	if name, _, ok := strings.Cut(key, ":"); ok && indexWord(d.secret, name) >= 0 {
		key = name + ":..."
	}
	d.report.add(e.Key, "", "unknown field "+doctree.Quote(key)+"; "+d.suggest(e))
}

// strayedFrom returns the secret field, if any, that an unknown key may have
// slipped out of for want of indentation or brackets. Such a key is not quoted.
func (d *draft) strayedFrom(e doctree.Entry) string {
	if len(d.secret) == 0 || nearestWord(d.names, e.Key.Text) >= 0 {
		return ""
	}
	for _, field := range slices.Backward(d.secret) {
		// The keys of the others are attribute names, so only one with no value
		// can be a secret.
		if d.has(field) && (field == "overrides" || e.Value.Kind == doctree.Null) {
			return field
		}
	}
	return ""
}

// suggest returns the likeliest fix for an unknown key.
func (d *draft) suggest(e doctree.Entry) string {
	key := e.Key.Text
	if e.Value.Kind == doctree.Null && strings.IndexFunc(key, unicode.IsDigit) == 0 {
		return "a comma ends a value here, so write a thousand as 1000 and a half as 0.5"
	}
	if strings.Contains(key, "\u00a0") {
		return "replace the no-break spaces (U+00A0) with plain ones"
	}
	if strings.HasPrefix(key, "//") || strings.HasPrefix(key, "/*") {
		return "comments start with #, not with // or /*"
	}
	if name, _, ok := strings.Cut(key, ":"); ok && d.excuse(indexWord(d.names, name)) {
		return "put a space after the colon"
	}
	if d.vocabulary == documentKeys && holdsSection(e.Value) {
		return "to read the rules inside it, give their key to --key or file.WithKey"
	}
	if fold(key) == "window" && slices.Contains(d.names, "rate") {
		return "the period is part of the limit, so write rate: N/period, such as rate: 100/min"
	}
	for _, s := range sections {
		if indexWord(s.keys().names, key) >= 0 {
			return "it belongs in a rule under " + s.name() + ":"
		}
	}
	if indexWord(documentKeys.names, key) >= 0 {
		return "it belongs at the top of the document, so check the indentation"
	}
	if isSentinelField(key) {
		return "that is one of Sentinel's, so use " + orList(d.names)
	}
	if i := nearestWord(d.names, key); d.excuse(i) {
		return fmt.Sprintf("did you mean %q?", d.names[i])
	}
	return "use " + orList(d.names)
}
