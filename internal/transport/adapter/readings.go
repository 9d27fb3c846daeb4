package adapter

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/route"
)

// Servers differ in what they make of an odd path or query. An attribute that comes from there
// has one value, which is its key, and may have other readings, which conditions try too. The
// value is the most processed reading, so that a new spelling is no new key.

// readings returns all readings of an attribute, or nil if its value is the only one.
func readings(r Request, name string) []string {
	switch kind, key, _ := strings.Cut(name, "."); {
	case name == "path":
		return pathReadings(r)
	case kind == "param":
		return paramReadings(r, key)
	case kind == "query":
		return queryReadings(r.Query(), key)
	}
	return nil
}

func pathValue(r Request) string {
	resource, routed := r.Route()
	path := r.Path()
	if !routed {
		path = route.MostProcessed(path)
	}
	return route.Recase(route.First(resource), route.Clean(route.Decode(path)))
}

func pathReadings(r Request) (all []string) {
	sent := r.Path()
	if route.IsPlain(sent) && sent == pathValue(r) {
		return nil
	}
	route.Readings(sent, func(reading string) { all = appendNew(all, route.Text(reading)) })
	return all
}

func paramValue(r Request, name string) string {
	resource, routed := r.Route()
	if routed {
		return r.Param(name)
	}
	if all := paramReadings(r, name); len(all) > 0 {
		return all[0]
	}
	return route.Param(route.First(resource), r.Path(), name)
}

func paramReadings(r Request, name string) (all []string) {
	resource, routed := r.Route()
	if routed {
		return nil
	}
	var earlier, whole string
	if extended, ok := r.(Extended); ok {
		earlier, whole = extended.Origin()
	}
	if earlier == "" && route.IsPlain(r.Path()) && route.Split(resource) == nil {
		return nil
	}
	resources := route.Routes(resource)
	if earlier != "" {
		resources = append(resources, route.Routes(earlier)...)
	}
	read := func(reading string) {
		for _, resource := range resources {
			if value := route.Param(resource, reading, name); value != "" {
				all = appendNew(all, value)
			}
		}
	}
	route.Readings(r.Path(), read)
	if whole != "" {
		route.Readings(whole, read)
	}
	return all
}

func appendNew(list []string, value string) []string {
	if slices.Contains(list, value) {
		return list
	}
	return append(list, value)
}

// queryValue prefers what a Go handler will see, so that a pair which it skips is no new key.
func queryValue(query, name string) string {
	if value := strictValue(query, name); value != "" || isPlainQuery(query) {
		return value
	}
	return cmp.Or(lenientValue(query, name, "&"), lenientValue(query, name, "&;"))
}

func queryReadings(query, name string) []string {
	if isPlainQuery(query) {
		return nil
	}
	return []string{strictValue(query, name), lenientValue(query, name, "&"), lenientValue(query, name, "&;")}
}

// isPlainQuery reports whether all servers read a query alike.
func isPlainQuery(query string) bool {
	for i := range len(query) {
		if query[i] == ';' || query[i] == '%' && (i+2 >= len(query) || !isHex(query[i+1]) || !isHex(query[i+2])) {
			return false
		}
	}
	return true
}

func isHex(c byte) bool { return strings.IndexByte("0123456789abcdefABCDEF", c) >= 0 }

// strictValue finds what [url.URL.Query] would, without building a map. It skips a pair that
// has a semicolon or a stray %.
func strictValue(query, name string) string {
	for pair := range strings.SplitSeq(query, "&") {
		key, value, _ := strings.Cut(pair, "=")
		key, _ = url.QueryUnescape(key)
		if key != name || strings.Contains(pair, ";") {
			continue
		}
		if value, err := url.QueryUnescape(value); err == nil {
			return value
		}
	}
	return ""
}

// lenientValue skips no pair, as most other servers do. Older ones end a pair at a semicolon too.
func lenientValue(query, name, separators string) string {
	decode := func(text string) string { return route.Decode(strings.ReplaceAll(text, "+", " ")) }
	for pair := range strings.FieldsFuncSeq(query, func(c rune) bool { return strings.ContainsRune(separators, c) }) {
		if key, value, _ := strings.Cut(pair, "="); decode(key) == name {
			return decode(value)
		}
	}
	return ""
}
