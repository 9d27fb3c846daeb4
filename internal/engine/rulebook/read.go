package rulebook

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/internal/syntax/route"
	"github.com/spillway-go/spillway/rules"
)

// lookAhead is how many rules may have been removed in a row before the rest of a
// document is no longer recognized.
const lookAhead = 8

// Read copies the rules out of a valid set, or says which of them cannot be enforced in this
// process. It may be called at any time.
//
// A reload leaves most rules as they were, so they are taken over from the document's last
// version, which may be nil, where that is easy to tell.
func (b *Book) Read(source, document string, set rules.Set, last []*Rule) ([]*Rule, error) {
	list := make([]*Rule, 0, len(last))
	for written := range set.All() {
		written = rules.WithDefaults(written)
		isSame := func(old *Rule) bool { return reflect.DeepEqual(old.Written, written) }
		if i := slices.IndexFunc(last[:min(len(last), lookAhead)], isSame); i >= 0 {
			list, last = append(list, last[i]), last[i+1:]
			continue
		}
		r := b.NewRule(source, document, written)
		if err := r.kind.Check(written); err != nil {
			return nil, fmt.Errorf("%s: rule %q: %w", document, r.Label(), err)
		}
		list = append(list, r)
	}
	return list, nil
}

// NewRule returns a valid rule with its defaults filled in as the book knows it, whether or not
// it can be enforced here. It may be called at any time.
func (b *Book) NewRule(source, document string, written rules.Rule) *Rule {
	r := &Rule{Source: source, Document: document, Written: written, Common: written.Common(), identity: written.Describe()}
	r.stage = slices.IndexFunc(b.config.Kinds, func(k kind.Named) bool { return k.Name == r.Common.Kind })
	r.kind = b.config.Kinds[r.stage].Kind
	r.Spec = r.kind.Spec(written)
	r.shape = shape{Shape: r.Spec.Shape, Relate: r.Spec.Relate}
	r.shape.Per = strings.Join(r.Common.Per, "\n")
	if r.shape.Relate != "" {
		r.related = new(scope.ReadPattern(r.shape.Relate))
		r.shape.Relate = route.Key(r.related.Name)
	}
	r.wide = r.shape.Shared
	for _, text := range r.written() {
		p := scope.ReadPattern(text)
		r.resources = append(r.resources, p)
		r.wide = r.wide || p.Name == ""
	}
	return r
}
