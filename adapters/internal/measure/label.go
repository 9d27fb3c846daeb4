package measure

import (
	"fmt"
	"hash/crc32"
	"strings"
	"unicode/utf8"
)

// maxLabel is the length in bytes of the longest text that is a label as it stands. Names that
// a Guard derives or shortens are within it.
const maxLabel = 1024

// Label returns text as the value of a label. If it is long or is not UTF-8, what can be kept
// is followed by a checksum, so that it stays apart from others and is the same in every process.
func Label(text string) string {
	if len(text) <= maxLabel && utf8.ValidString(text) {
		return text
	}
	suffix := fmt.Sprintf("#%08x", crc32.ChecksumIEEE([]byte(text)))
	kept := strings.ToValidUTF8(text, string(utf8.RuneError))
	if room := maxLabel - len(suffix); len(kept) > room {
		kept = strings.ToValidUTF8(kept[:room], "")
	}
	return kept + suffix
}

// A namer gives out unique labels, because a repeated series would fail the whole scrape. It holds
// how often each label has been asked for.
type namer map[string]int

// label returns the [Label] of name, with a number if that is taken.
func (n namer) label(name string) string {
	wanted := Label(name)
	label := wanted
	for n[label] > 0 {
		n[wanted]++
		label = fmt.Sprintf("%s #%d", wanted, n[wanted])
	}
	n[label] = 1
	return label
}
