package rulebook

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/internal/syntax/pattern"
	"github.com/spillway-go/spillway/internal/syntax/route"
	"github.com/spillway-go/spillway/rules"
)

// A Warning is something in a valid rule that cannot match as its writer is likely to mean it.
// Like an error, it quotes no attribute value.
type Warning struct {
	*Rule
	Text string
}

// Lint returns the warnings about rules that would be in force together, in their order. It may
// put them in force, so the book must have no other use.
func (b *Book) Lint(all []*Rule) (warnings []Warning) {
	yielding := b.alwaysYielding(all)
	for _, r := range all {
		var texts []string
		for _, p := range r.resources {
			texts = append(texts, lintResource(p))
		}
		for _, attribute := range r.Common.Per {
			texts = append(texts, lintAttribute(r, attribute))
		}
		for _, m := range r.Matches() {
			for _, attribute := range slices.Sorted(maps.Keys(m)) {
				texts = append(texts, lintAttribute(r, attribute), lintValues(attribute, m[attribute]))
			}
		}
		texts = append(texts, lintConditions(r))
		if yielding[r] {
			texts = append(texts, "this default never applies: it gives way to other rules on all of its resources")
		}
		for i, text := range texts {
			if text != "" && !slices.Contains(texts[:i], text) {
				warnings = append(warnings, Warning{r, text})
			}
		}
	}
	return warnings
}

// Matches returns the maps of attributes that a rule has.
func (r *Rule) Matches() []rules.Match {
	return []rules.Match{r.Common.When, r.Common.Unless, r.Spec.Except, r.Spec.Only}
}

var (
	methodAndPath = regexp.MustCompile(`^([A-Z]+(?:[,|] ?[A-Z]+)*|(?i:head|any|all)) +/`)
	methodAndURL  = regexp.MustCompile(`^(\S+ +)?https?://[^/]+/`)
	slashless     = regexp.MustCompile(`^(GET|POST|PUT|PATCH|DELETE) +\w+/`)
	ginCatchAll   = regexp.MustCompile(`/\*([A-Za-z_]\w*)$`)
)

func lintResource(p scope.Pattern) string {
	if _, isRegex := pattern.IsRegex(p.Written); isRegex {
		return ""
	}
	r, isRoute := route.Parse(p.Written)
	var problem string
	switch method := methodAndPath.FindStringSubmatch(p.Written); {
	case isRoute && strings.Contains(r.Path, "?"):
		problem = "a route has no query; match one with when: {query.NAME: VALUE}"
	case isRoute && strings.Contains(r.Path, "#"):
		problem = "a route has no fragment, which clients do not send"
	case isRoute && ginCatchAll.MatchString(r.Path):
		problem = fmt.Sprintf("this matches only paths that end in %q; for the rest of a path, write * alone or {name...}",
			ginCatchAll.FindStringSubmatch(r.Path)[1])
	case isRoute:
	case method != nil && strings.EqualFold(method[1], "HEAD"):
		problem = "no request has this resource, because HEAD counts as GET"
	case method != nil:
		problem = "no request has this method; list a route for each, write the bare path for all, or OTHER for the unusual ones"
	case methodAndURL.MatchString(p.Written):
		problem = "a route has no scheme or host; match one with when: {host: NAME}"
	case slashless.MatchString(p.Written):
		problem = "the path of a route starts with a slash"
	}
	if problem == "" {
		return ""
	}
	return fmt.Sprintf("resource %q: %s", p.Written, problem)
}

// The attributes that adapters give, by the ways that people misspell them.
var (
	plainAttributes = []string{"ip", "method", "host", "path", "direction"}
	attributeKind   = regexp.MustCompile(`^(?i)(header|query|cookie|param)s?[.:](.+)`)
)

func lintAttribute(r *Rule, attribute string) string {
	meant := attribute
	if lower := strings.ToLower(attribute); slices.Contains(plainAttributes, lower) {
		meant = lower
	} else if parts := attributeKind.FindStringSubmatch(attribute); parts != nil {
		meant = strings.ToLower(parts[1]) + "." + parts[2]
	}
	if meant != attribute {
		return fmt.Sprintf("no adapter gives the attribute %q; did you mean %q?", attribute, meant)
	}
	if name, ok := strings.CutPrefix(attribute, "param."); ok && !slices.ContainsFunc(r.resources, mayHaveParam(name)) {
		return fmt.Sprintf("attribute %q: the rule's route has no {%s}", attribute, name)
	}
	return ""
}

func mayHaveParam(name string) func(scope.Pattern) bool {
	return func(p scope.Pattern) bool {
		r, isRoute := route.Parse(p.Name)
		return !isRoute || slices.Contains(r.Params(), name)
	}
}

var pathParam = regexp.MustCompile(`/(\{\w+\}|:\w+)(/|$)`)

func lintValues(attribute string, patterns []string) string {
	for _, p := range patterns {
		if _, isRegex := pattern.IsRegex(p); isRegex {
			continue
		}
		switch {
		case attribute == "method" && strings.EqualFold(p, "HEAD"):
			return "method: no request has HEAD, which counts as GET"
		case attribute == "method" && strings.ContainsAny(p, ",| "):
			return "method: write several as a list, as in [GET, POST]"
		case attribute == "host" && (strings.Contains(p, "/") || scope.WithoutPort(p) != p):
			return "host: a request's host has no scheme, port or brackets"
		case attribute == "path" && strings.Contains(p, "?"):
			return "path: a request's path has no query; match that with query.NAME"
		case attribute == "path" && pathParam.MatchString(p):
			return "path: this is the request's own path, which has no parameters; write * for any text"
		}
	}
	return ""
}

func lintConditions(r *Rule) string {
	t := r.Common
	exemptsAll := len(t.Unless) > 0
	for attribute, exempt := range t.Unless {
		wanted := t.When[attribute]
		exemptsAll = exemptsAll && len(wanted) > 0 && !slices.ContainsFunc(wanted, func(p string) bool { return !slices.Contains(exempt, p) })
	}
	if exemptsAll {
		return "this rule never applies: unless exempts every call that when matches"
	}

	methods := t.When["method"]
	mayHaveMethod := func(p scope.Pattern) bool {
		own, isRoute := route.Parse(p.Written)
		return !isRoute || own.IsBare() || own.Method == "*" ||
			slices.ContainsFunc(methods, func(m string) bool { return pattern.MatchesMany(m) || strings.EqualFold(m, own.Method) })
	}
	if len(methods) > 0 && !slices.ContainsFunc(r.resources, mayHaveMethod) {
		return "this rule never applies: when asks for another method than its resource has"
	}
	return ""
}

// alwaysYielding returns the defaults that are in no plan. A pattern's own text stands for
// its resources: what matches that text matches them all.
func (b *Book) alwaysYielding(all []*Rule) map[*Rule]bool {
	if !slices.ContainsFunc(all, func(r *Rule) bool { return r.Common.Default }) {
		return nil
	}
	b.Replace(all)
	yielding := make(map[*Rule]bool)
	rivalsAt := make(map[string]rivals)
	for _, a := range b.active {
		applies := func(p scope.Pattern) bool {
			others, known := rivalsAt[p.Written]
			if !known {
				others = rivalsAmong(b.matches(p.Written)[0].bindings)
				rivalsAt[p.Written] = others
			}
			return !others.of(a.shape).total
		}
		yielding[a.Rule] = a.Common.Default && !slices.ContainsFunc(a.resources, applies)
	}
	return yielding
}
