package main

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/spillway-go/spillway/internal/syntax/doctree"
	"github.com/spillway-go/spillway/rules"
)

// printYAML prints one YAML document for each file, under a comment.
func printYAML(w io.Writer, files []checkedFile) error {
	var out strings.Builder
	for i, file := range files {
		if i > 0 {
			out.WriteString("---\n")
		}
		set := file.set
		fmt.Fprintf(&out, "# %s is valid: %s\n", file.name, summarize(set))
		if err := writeSet(&out, set); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// writeSet lays out the rules itself, because the YAML encoder keeps every
// event of a document: over a gigabyte for the largest.
func writeSet(out *strings.Builder, set rules.Set) error {
	list := ""
	for rule := range set.All() {
		if kind := rule.Common().Kind; kind != list {
			list = kind
			out.WriteString(list + ":\n")
		}
		node, err := treeOf(rule)
		if err != nil {
			return err
		}
		if err := writeMap(out, node, "  - ", "    "); err != nil {
			return err
		}
	}
	if list == "" {
		out.WriteString("flow: []\n")
	}
	return nil
}

// treeOf goes by way of JSON, which has the values as they are spelled and in order.
func treeOf(value json.Marshaler) (*doctree.Node, error) {
	data, err := value.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return doctree.ReadValidJSON(string(data))
}

// maxSimpleKey is the length up to which the encoder writes a key with no "? ".
const maxSimpleKey = 128

// writeMap starts the first line of n with lead, and the others with indent.
func writeMap(out *strings.Builder, n *doctree.Node, lead, indent string) error {
	for entry := range slices.Chunk(n.Items, 2) {
		key, err := formatScalar(&entry[0])
		if err != nil {
			return err
		}
		if len(entry[0].Text) > maxSimpleKey {
			key = "? " + key + "\n" + indent
		}
		out.WriteString(lead + key + ":")
		if err := writeValue(out, &entry[1], indent+"  "); err != nil {
			return err
		}
		lead = indent
	}
	return nil
}

// writeValue finishes a line with n, or puts n under it.
func writeValue(out *strings.Builder, n *doctree.Node, indent string) error {
	switch n.Kind {
	case doctree.Map:
		out.WriteString("\n")
		return writeMap(out, n, indent, indent)
	case doctree.List:
		out.WriteString("\n")
		for i := range n.Items {
			out.WriteString(indent + "-")
			if err := writeValue(out, &n.Items[i], indent+"  "); err != nil {
				return err
			}
		}
		return nil
	default:
		text, err := formatScalar(n)
		out.WriteString(" " + text + "\n")
		return err
	}
}

var plainText = regexp.MustCompile(`^[\w/](:?[\w/.%{}-]| )*$`)

// formatScalar leaves to the encoder whatever may need quotes.
func formatScalar(n *doctree.Node) (string, error) {
	untagged := yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	if n.Kind == doctree.Literal || plainText.MatchString(n.Text) && untagged.ShortTag() == "!!str" {
		return n.Text, nil
	}
	if n.Text == "*" { // every imported hot-spot rule has one
		return "'*'", nil
	}
	text, err := yaml.Marshal(n.YAML())
	return strings.TrimSuffix(string(text), "\n"), err
}

// summarize counts the rules of a set, the rarer kinds only if it has any.
func summarize(set rules.Set) string {
	kinds := []string{"flow", "degrade"}
	totals := make(map[string]int)
	for rule := range set.All() {
		kind := rule.Common().Kind
		totals[kind]++
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	var counts []string
	for _, kind := range kinds {
		counts = append(counts, countRules(totals[kind], kind))
	}
	return strings.Join(counts, ", ")
}

func countRules(n int, kind string) string {
	if n == 1 {
		return "1 " + kind + " rule"
	}
	return fmt.Sprintf("%d %s rules", n, kind)
}
