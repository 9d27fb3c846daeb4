package file

import "testing"

func TestCountLines(t *testing.T) {
	tests := []struct {
		name       string
		data       string
		lines      int
		terminated bool
	}{
		{"empty", "", 0, false},
		{"LF", "a\nb\n", 2, true},
		{"LF, cut", "a\nb", 2, false},
		{"CRLF", "a\r\nb\r\n", 2, true},
		{"CRLF, cut after CR", "a\r\nb\r", 2, false},
		{"CR", "a\rb\r", 2, true},
		{"CR, cut", "a\rb", 2, false},
		{"UTF-8 with BOM", "\xef\xbb\xbfa\n", 1, true},
		{"UTF-16LE", "\xff\xfea\x00\r\x00\n\x00b\x00\r\x00\n\x00", 2, true},
		{"UTF-16LE, cut in the newline", "\xff\xfea\x00\n", 1, false},
		{"UTF-16LE, cut after a newline", "\xff\xfea\x00\n\x00b", 2, false},
		{"UTF-16BE", "\xfe\xff\x00a\x00\n\x00b\x00\n", 2, true},
		{"UTF-16BE, U+4E0A is no LF", "\xfe\xff\x4e\x0a", 1, false},
	}
	for _, tt := range tests {
		lines, terminated := countLines([]byte(tt.data))
		if lines != tt.lines || terminated != tt.terminated {
			t.Errorf("%s: got %d, %t, want %d, %t", tt.name, lines, terminated, tt.lines, tt.terminated)
		}
	}
}
