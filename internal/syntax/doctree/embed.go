package doctree

import (
	"errors"
	"reflect"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// FromDecoder returns the tree of the value that a YAML library is decoding, given the
// function that it passes to UnmarshalYAML. Every YAML library calls that form of the method. If the
// method took one library's nodes, another library would ignore it and fill in the fields unchecked.
func FromDecoder(decode func(any) error) (*Node, error) {
	var c capture
	err := decode(&c)
	if c.tree == nil {
		return nil, errors.Join(errOtherLibrary, err)
	}
	return c.tree, nil
}

// The other libraries give no value as it was spelled, and would make 7 of the user 007.
var errOtherLibrary = errors.New("this YAML library cannot read rules; use go.yaml.in/yaml/v3, or rules.Parser with a Key")

type capture struct{ tree *Node }

func (c *capture) UnmarshalYAML(y *yaml.Node) error {
	c.tree = fromYAML(y)
	return nil
}

// Plain returns a tree of scalars, lists and maps as Go values, which any YAML library can
// write. The outer ordered levels of maps become structs, which keep their order. Their
// keys must be from a fixed set of plain words, since a type is never freed.
func (n *Node) Plain(ordered int) any {
	switch {
	case n.Kind == List:
		list := make([]any, len(n.Items))
		for i := range list {
			list[i] = n.Items[i].Plain(ordered)
		}
		return list
	case n.Kind == Map && ordered > 0:
		return n.plainStruct(ordered)
	case n.Kind == Map:
		entries := make(map[string]any, len(n.Items)/2)
		for entry := range slices.Chunk(n.Items, 2) {
			entries[entry[0].Text] = entry[1].Plain(0)
		}
		return entries
	case n.Kind == Literal:
		if whole, err := strconv.ParseInt(n.Text, 10, 64); err == nil {
			return whole
		}
		if number, err := strconv.ParseFloat(n.Text, 64); err == nil {
			return number
		}
		return n.Text == "true"
	}
	return n.Text
}

func (n *Node) plainStruct(ordered int) any {
	fields := make([]reflect.StructField, len(n.Items)/2)
	for i := range fields {
		tag := reflect.StructTag("yaml:" + strconv.Quote(n.Items[2*i].Text))
		fields[i] = reflect.StructField{Name: "F" + strconv.Itoa(i), Type: reflect.TypeFor[any](), Tag: tag}
	}
	value := reflect.New(reflect.StructOf(fields)).Elem()
	for i := range fields {
		value.Field(i).Set(reflect.ValueOf(n.Items[2*i+1].Plain(ordered - 1)))
	}
	return value.Interface()
}
