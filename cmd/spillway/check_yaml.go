package main

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// printYAML prints one YAML document for each file, under a comment.
func printYAML(w io.Writer, files []checkedFile) error {
	var out strings.Builder
	for i, file := range files {
		if i > 0 {
			out.WriteString("---\n")
		}
		fmt.Fprintf(&out, "# %s is valid: %s, %s\n", file.name,
			countRules(len(file.set.Flow), "flow"), countRules(len(file.set.Degrade), "degrade"))
		if len(file.set.Flow)+len(file.set.Degrade) == 0 {
			out.WriteString("flow: []\n")
		}
		if err := errors.Join(writeList(&out, "flow", file.set.Flow), writeList(&out, "degrade", file.set.Degrade)); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// writeList lays out the rules itself, because the YAML encoder keeps every
// event of a document: over a gigabyte for the largest.
func writeList[R yaml.Marshaler](out *strings.Builder, key string, list []R) error {
	if len(list) > 0 {
		out.WriteString(key + ":\n")
	}
	for _, rule := range list {
		node, err := rule.MarshalYAML()
		if err != nil {
			return err
		}
		indent := "  - "
		for field := range slices.Chunk(node.(*yaml.Node).Content, 2) {
			value, err := formatScalar(field[1])
			if err != nil {
				return err
			}
			out.WriteString(indent + field[0].Value + ": " + value)
			indent = "    "
		}
	}
	return nil
}

var plainText = regexp.MustCompile(`^[\w/][\w/.%{} -]*$`)

// formatScalar returns a rule's value and a newline. It leaves to the encoder
// whatever may need quotes.
func formatScalar(n *yaml.Node) (string, error) {
	untagged := yaml.Node{Kind: yaml.ScalarNode, Value: n.Value}
	if n.Tag == "" || plainText.MatchString(n.Value) && untagged.ShortTag() == n.Tag {
		return n.Value + "\n", nil
	}
	text, err := yaml.Marshal(n)
	return string(text), err
}

func countRules(n int, kind string) string {
	if n == 1 {
		return "1 " + kind + " rule"
	}
	return fmt.Sprintf("%d %s rules", n, kind)
}
