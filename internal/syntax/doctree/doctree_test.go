package doctree

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func mustRead(t *testing.T, text string) *Node {
	t.Helper()
	root, err := Read(text)
	if err != nil {
		t.Fatalf("Read(%q): %v", text, err)
	}
	return root
}

func checkError(t *testing.T, err error, at, cause string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), at) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got error %v, want one at %s with %q", err, at, cause)
	}
}

// outline lists every node with its kind and position.
func outline(n *Node) string {
	s := fmt.Sprintf("%d:%d %d %q\n", n.Line, n.Column, n.Kind, n.Text)
	var items strings.Builder
	for i := range n.Items {
		items.WriteString(outline(&n.Items[i]))
	}
	return s + items.String()
}

func TestJSONReadsAsYAMLDoes(t *testing.T) {
	for _, text := range []string{
		`{}`,
		`[[],{},[[1]],null]`,
		"\n---\r\n--- {\"a\": \"---\",\n \"b\": -1}\n---\n",
		"{\"é\": \"a\\\"b\\\\\", \"n\": -1.5e3,\r\n  \"l\": [true, null, \"\\u00e9\"],\r\"m\": {\"\": 0}}\n",
	} {
		fromYAML, err := readYAML(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := outline(mustRead(t, text)), outline(fromYAML); got != want {
			t.Errorf("%s as JSON:\n%sas YAML:\n%s", text, got, want)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	long := strings.Repeat("# "+strings.Repeat("x", 1000)+"\n", maxBisect/1000)
	for _, tc := range []struct{ text, at, cause string }{
		{"a:\n  - b: 1\n    c: 2\n  - b: 1\n   c: 2\n  - b: 1\n", "5:4:", "indentation"},
		{"a:\n\t- b: 1\n", "2:2:", "spaces, not tabs"},
		{"a: 1\nb: *\n", "2:1:", "quote a value that starts with *"},
		{"a: 1\nb: *x\nc: 3\n", "2:1:", "define an anchor"},
		{"a: 1\nb: \"\\*\"\n", "2:1:", "single quotes"},
		{"a: 1\nb: \"x\nc: 3\n", "2:1:", "close the quote"},
		{"a: 1\nb: {c: GET /u/{id}}\n", "2:1:", "quote a value"},
		{"a:\u00a01\nb: 2\n", "2:1:", "no-break"},
		{"a: 1\nb: \x01\n", "2:1:", "control character"},
		{"```yaml\na: 1\n```\n", "1:1:", "Markdown"},
		{"{\n  // note\n  \"a\": 1\n}\n", "2:3:", "comments start with #"},
		{"{\n  \"a\": \"x\"\n  \"b\": 2\n}\n", "3:3:", "not valid JSON"},
		{"// note\n{\n  \"a\": 1\n}\n", "3:3:", "comments start with #"},
		{"---\n{\n  \"a\": \"\\/\"\n  \"b\": 2\n}\n---\n", "4:3:", "not valid JSON"},
		{"{}\n---\n{}\n", "2:1:", "second YAML document"},
		{`{"a": [1`, "1:8:", "unexpected end"},
		{"a: 1\n---\nb: 2\n", "2:1:", "second YAML document"},
		{"# c\n%TAG ! tag:x,\n---\na: 1\n", "2:1:", "%TAG"},
		{"# c\n%YAML 1.2\n---\na: 1\n", "2:1:", "remove the %YAML line"},
		{long + "a: b: c\n", "132:1:", "at or after this line"},
	} {
		_, err := Read(tc.text)
		checkError(t, err, tc.at, tc.cause)
	}
}

func TestDecodeRefusesBadEncodings(t *testing.T) {
	for _, tc := range []struct{ data, at, cause string }{
		{"a: 1\nb: caf\xe9\n", "2:7:", "not valid UTF-8"},
		{"\xef\xbb\xbfa: \xff", "1:4:", "not valid UTF-8"},
		{"\xff\xfea\x00\x00\xd8b\x00", "1:2:", "UTF-16"}, // half a surrogate pair
		{"\xff\xfea\x00b", "1:2:", "UTF-16"},             // half a code unit
		{"a\x00:\x00", "1:2:", "without a byte order mark"},
		{"\xff\xfe\x00\x00a\x00\x00\x00", "1:1:", "UTF-32"},
	} {
		_, err := Decode([]byte(tc.data))
		checkError(t, err, tc.at, tc.cause)
	}
}

func TestCountEntriesIsNeverTooLow(t *testing.T) {
	for _, text := range []string{
		"[a,b,c]", "{a,b,c}", "[a: ,b: ,c: ]", "- - - a", "-\n-\n-\n", "-\u2028-\u2028-\u2028", "? a\n? b\n",
		"a:\nb:\nc:\n", "a: [b]\nc: [d]\n", `{"a":"b","c":{"d":[]}}`, "- a: b\n  c: d\n",
	} {
		root, err := readYAML(text)
		if err != nil {
			t.Fatal(err)
		}
		// An entry is at most a map, a key and a value.
		if nodes, entries := strings.Count(outline(root), "\n")-1, countEntries(text); nodes > 3*entries {
			t.Errorf("%q has %d nodes, but was counted as %d entries", text, nodes, entries)
		}
	}
}

func TestTooManyEntries(t *testing.T) {
	list := "[" + strings.Repeat("1,", maxEntries) + "1]"
	for _, text := range []string{list, "a: " + list} {
		if _, err := Read(text); !errors.Is(err, ErrTooManyEntries) {
			t.Errorf("%.10s...: got error %v", text, err)
		}
	}
}

// laughs is a short text in which the map under z merges 9^levels others.
func laughs(levels int) string {
	var text strings.Builder
	text.WriteString("a0: &a0 {k: v}\n")
	for i := range levels {
		fmt.Fprintf(&text, "a%d: &a%[1]d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	fmt.Fprintf(&text, "z: *a%d\n", levels)
	return text.String()
}

func TestWalksAreBounded(t *testing.T) {
	for _, tc := range []struct{ text, cause string }{
		{"z: &z {<<: *z}", "refers to itself"},
		{laughs(20), "aliases expand"},
		{"a: &a {? " + strings.Repeat("x", 1<<16) + " : 1}\nz: {<<: [" + strings.Repeat("*a,", 1<<11) + "]}", "aliases expand"},
	} {
		root := mustRead(t, tc.text)
		checkError(t, root.CheckSize(), "", tc.cause)
		_, err := root.Find("z.missing")
		checkError(t, err, "", tc.cause)
	}
	if err := mustRead(t, laughs(3)).CheckSize(); err != nil {
		t.Error(err)
	}
}

func TestFind(t *testing.T) {
	root := mustRead(t, `
base: &base {x: merged, y: merged}
a: {b: {c: nested}, <<: *base, y: own}
a.d: {e.f: dotted}
twice: {k: 1}
twice.k: 2
again: 1
again: 2
`)
	for path, want := range map[string]string{"a.b.c": "nested", "a.x": "merged", "a.y": "own", "a.d.e.f": "dotted"} {
		if got, err := root.Find(path); err != nil || got == nil || got.Text != want {
			t.Errorf("Find(%q) = %v, %v; want %s", path, got, err, want)
		}
	}
	for _, path := range []string{"b", "A.x", "a.b.c.d", "a.", "ab", "a.d.e"} {
		if got, err := root.Find(path); got != nil || err != nil {
			t.Errorf("Find(%q) = %v, %v; want nothing", path, got, err)
		}
	}
	_, err := root.Find("twice.k")
	checkError(t, err, "6:1:", "also given on line 5")
	_, err = root.Find("again")
	checkError(t, err, "8:1:", "also given on line 7")
}
