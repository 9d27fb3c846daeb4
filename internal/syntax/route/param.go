package route

import "strings"

// StarParam is the name of a catch-all that has none, as in echo's /files/*.
const StarParam = "*"

// Param returns the decoded value that a reading of a path has for a parameter of a
// resource. It returns "" if the resource has no such parameter, or the path is not its own.
// A final star is the parameter [StarParam].
func Param(resource, reading, name string) (value string) {
	_, templates, _ := strings.Cut(resource, "/")
	rest := strings.TrimPrefix(reading, "/")
	for template := range strings.SplitSeq(templates, "/") {
		segment, after, _ := strings.Cut(rest, "/")
		_, own, _, isParam := cutParam(template)
		restName, takesRest := strings.CutSuffix(own, "...")
		if template == "*" && strings.Count(templates, "*") == 1 && strings.HasSuffix(templates, "*") {
			restName, takesRest = StarParam, true
		}
		switch {
		case takesRest && restName == name:
			return Decode(rest)
		case takesRest || strings.Contains(template, "*"):
			return value // it may stand for any number of segments
		case isParam && value == "":
			value = capture(template, Decode(segment), name)
		case !isParam && !strings.EqualFold(Decode(segment), Decode(template)):
			return ""
		}
		rest = after
	}
	if rest != "" {
		return ""
	}
	return value
}

// capture returns the value of a parameter in one segment, whose template may be as simple
// as {id} or have several, as {from}-{to}.json does.
func capture(template, segment, name string) string {
	for {
		prefix, own, after, found := cutParam(template)
		if !found || len(segment) < len(prefix) {
			return ""
		}
		segment = segment[len(prefix):]
		end := len(segment) - len(after)
		if between, _, _, more := cutParam(after); more {
			end = strings.Index(segment, between)
		}
		if end < 0 {
			return ""
		}
		if own == name {
			return segment[:end]
		}
		template, segment = after, segment[end:]
	}
}

// Recase returns a clean path with its fixed segments in the letter case of its resource.
func Recase(resource, path string) string {
	_, templates, _ := strings.Cut(resource, "/")
	start := 1
	for template := range strings.SplitSeq(templates, "/") {
		if start > len(path) {
			break
		}
		segment, _, _ := strings.Cut(path[start:], "/")
		if segment != template && strings.EqualFold(segment, template) {
			path = path[:start] + template + path[start+len(segment):]
			segment = template
		}
		start += len(segment) + 1
	}
	return path
}
