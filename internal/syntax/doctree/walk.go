package doctree

import (
	"cmp"
	"slices"
	"strings"
)

// Bounds on a tree with its aliases written out. They leave room for every rule
// of the largest document to merge shared settings.
const (
	maxDepth        = 64
	maxVisitedNodes = 8_000_000
	maxVisitedText  = 64 << 20
)

// A budget is what a walk may still visit.
type budget struct{ nodes, text int }

func newBudget() budget { return budget{maxVisitedNodes, maxVisitedText} }

func (b *budget) spend(n *Node, depth int) error {
	b.nodes--
	b.text -= len(n.Text)
	switch {
	case depth > maxDepth:
		return n.errorf("values are nested more than %d deep here, or an alias refers to itself; flatten them", maxDepth)
	case b.nodes < 0 || b.text < 0:
		return n.errorf("aliases expand the document past %d values or %d MiB; use fewer or smaller ones", maxVisitedNodes, maxVisitedText>>20)
	}
	return nil
}

// CheckSize returns an error if n is cyclic, too deep, or too large once its
// aliases are written out. Otherwise it is safe to visit all of n.
func (n *Node) CheckSize() error {
	b := newBudget()
	return b.visit(n, 0)
}

func (b *budget) visit(n *Node, depth int) error {
	err := b.spend(n, depth)
	for i := 0; err == nil && i < len(n.Items); i++ {
		err = b.visit(&n.Items[i], depth+1)
	}
	return err
}

// An Entry is a key of a map and its value.
type Entry struct {
	Key, Value *Node
	// Layer is 0 for the map's own entries and higher for each map merged in
	// with <<. Of two entries for one key, the one in the lower layer holds; in
	// the same layer, the key is repeated.
	Layer int
}

// Entries calls yield for each entry of the map n, layer by layer, until it
// returns false. Which keys are the same is for the caller to say.
func (n *Node) Entries(yield func(Entry) bool) error {
	m := merger{budget: newBudget()}
	return m.entries(n, 0, yield)
}

// A merger walks a map and the maps merged into it.
type merger struct {
	budget
	layers  int
	stopped bool
}

func (m *merger) entries(n *Node, depth int, yield func(Entry) bool) error {
	layer := m.layers
	m.layers++
	var merged []Node
	for i := 0; i+1 < len(n.Items) && !m.stopped; i += 2 {
		key, value := &n.Items[i], &n.Items[i+1]
		switch err := m.spend(key, depth); {
		case err != nil:
			return err
		case !key.isMergeKey:
			m.stopped = !yield(Entry{key, value, layer})
		case merged != nil:
			return key.errorf("<< is repeated; merge several maps with <<: [*a, *b]")
		case value.Kind == List:
			merged = value.Items
		default:
			merged = n.Items[i+1 : i+2]
		}
	}
	for i := 0; i < len(merged) && !m.stopped; i++ {
		source := &merged[i]
		if source.Kind != Map {
			return source.errorf("<< merges maps, not %s; write <<: *anchor", source.Kind)
		}
		if err := m.spend(source, depth); err != nil {
			return err
		}
		if err := m.entries(source, depth+1, yield); err != nil {
			return err
		}
	}
	return nil
}

// Find returns the value under a dotted path of keys, or nil if there is none.
// A key may itself have dots in it. A path that leads to two values is an error.
func (n *Node) Find(path string) (*Node, error) {
	steps, err := n.steps(path)
	if err != nil {
		return nil, err
	}
	var found *Node
	for _, step := range steps {
		value := step.Value
		if step.Key.Text != path {
			value, err = value.Find(path[len(step.Key.Text)+1:])
			if err != nil {
				return nil, err
			}
		}
		switch {
		case value == nil:
		case found != nil:
			return nil, step.Key.errorf("the key %s is also given on line %d; keep one", Quote(path), found.Line)
		default:
			found = value
		}
	}
	return found, nil
}

// steps returns the entries of n whose key is path, or begins it.
func (n *Node) steps(path string) ([]Entry, error) {
	if n.Kind != Map {
		return nil, nil
	}
	var (
		steps    []Entry
		repeated error
	)
	err := n.Entries(func(e Entry) bool {
		rest, ok := strings.CutPrefix(path, e.Key.Text)
		if !ok || !e.Key.IsScalar() || rest != "" && rest[0] != '.' {
			return true
		}
		switch i := slices.IndexFunc(steps, func(s Entry) bool { return s.Key.Text == e.Key.Text }); {
		case i < 0:
			steps = append(steps, e)
		case steps[i].Layer == e.Layer:
			repeated = e.Key.errorf("the key %s is also given on line %d; keep one", Quote(e.Key.Text), steps[i].Key.Line)
		}
		return repeated == nil
	})
	return steps, cmp.Or(err, repeated)
}
