package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/pattern"
	"github.com/spillway-go/spillway/rules"
)

// printImported prints set as a person would write it: rules that differ only in their
// resource are one rule with a list.
func printImported(w io.Writer, set rules.Set) error {
	flow := group(set.Flow, func(f *rules.Flow) grouping {
		// The resources of a list would share a count, a bound on keys or a name in Redis.
		isApart := f.Shared || f.Relate != "" || len(f.Per) > 0 || f.Cluster
		return grouping{&f.Resource, &f.Resources, &f.ShowKeys, isApart}
	})
	degrade := group(set.Degrade, func(d *rules.Degrade) grouping { return grouping{&d.Resource, &d.Resources, &d.ShowKeys, false} })
	access := group(set.Access, func(a *rules.Access) grouping { return grouping{&a.Resource, &a.Resources, &a.ShowKeys, false} })

	var out strings.Builder
	if err := writeSet(&out, rules.Set{Flow: flow, Degrade: degrade, Access: access, System: set.System}); err != nil {
		return err
	}
	if out.Len() > rules.MaxDocumentSize {
		return errors.New("the rules make more than the 16 MiB that one document may hold; import them in parts")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// A grouping points at the fields of a rule that group needs.
type grouping struct {
	resource  *string
	resources *[]string
	showKeys  *bool
	isApart   bool
}

// group joins the rules that differ only in their exact resource. The joined rule takes the place of
// the first of them.
func group[R fmt.Stringer](list []R, fields func(*R) grouping) []R {
	type member struct {
		group    int
		resource string
	}
	var (
		grouped []R
		groups  = make(map[string]int)
		members = make(map[member]bool)
	)
	for _, rule := range list {
		own := fields(&rule)
		if _, isExact := pattern.Literal(*own.resource); own.isApart || !isExact {
			grouped = append(grouped, rule)
			continue
		}
		nameless := rule
		blank := fields(&nameless)
		*blank.resource = ""
		*blank.showKeys = true
		terms := nameless.String()

		i, ok := groups[terms]
		if !ok {
			i = len(grouped)
			groups[terms] = i
			grouped = append(grouped, rule)
		} else if !members[member{i, *own.resource}] {
			first := fields(&grouped[i])
			if *first.resource != "" {
				*first.resources = []string{*first.resource}
				*first.resource = ""
			}
			*first.resources = append(*first.resources, *own.resource)
		}
		members[member{i, *own.resource}] = true
	}
	return grouped
}
