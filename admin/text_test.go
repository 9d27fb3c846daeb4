package admin

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzEditedTextReadsBack(f *testing.F) {
	f.Add([]byte("a\r\nb\nc\rd"), "a\nx\nc\nd\n")
	f.Add([]byte("a\rb\n\n"), "a\n\n")
	f.Add([]byte("\xff\xfea\x00\r\x00\n\x00"), "ä\n")
	f.Add([]byte("\xef\xbb\xbf"), "a\r\n")
	f.Fuzz(func(t *testing.T, data []byte, edited string) {
		before, err := decodeText(data)
		// JSON carries only UTF-8, and the parser refuses the rest.
		if err != nil || !utf8.ValidString(edited) || strings.ContainsAny(edited+before.plain, "\x00\ufeff\ufffd") {
			return
		}
		if same, err := before.encode(before.plain); before.plain != "" && (err != nil || !bytes.Equal(same, data)) {
			t.Fatalf("with no edit, %q became %q, %v", data, same, err)
		}
		saved, err := before.encode(plain(edited))
		if err != nil {
			t.Fatal(err)
		}
		if after, err := decodeText(saved); err != nil || after.plain != plain(edited) {
			t.Fatalf("%q, saved as %q, reads as %q, %v", edited, saved, after.plain, err)
		}
	})
}
