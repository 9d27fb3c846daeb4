package gateway

import (
	"net/http"
	"net/url"
	"strings"
)

// sentPath returns the path of a request's URL as the client spelled it. EscapedPath alone
// would respell a path that holds, say, a raw | or é.
func sentPath(u *url.URL) string {
	switch {
	case u.RawPath != "":
		return u.RawPath
	case u.Path == "":
		return "/" // as in GET http://example.com
	}
	return u.EscapedPath()
}

// resolveTarget returns a request whose path has no . or .. segment. It reports false if
// servers would disagree on what the path names, since the rules could then not know either.
func resolveTarget(r *http.Request) (resolved *http.Request, ok bool) {
	path := sentPath(r.URL)
	switch {
	case path == "*":
		return r, r.Method == http.MethodOptions
	case r.URL.Opaque != "" || strings.Contains(path, "#"): // some servers end a path at #
		return nil, false
	case strings.Contains(r.RequestURI, " "): // HTTP/2 can carry a space, which would split a request line
		return nil, false
	case !strings.Contains(r.URL.Path, "."):
		return r, true
	}

	plain := false
	for segment := range strings.SplitSeq(path, "/") {
		if isDots(segment) {
			plain = true
		} else if hidesDots(segment) {
			return nil, false
		}
	}
	if !plain {
		return r, true
	}

	target := removeDots(path)
	if r.URL.RawQuery != "" || r.URL.ForceQuery {
		target += "?" + r.URL.RawQuery
	}
	u, err := url.ParseRequestURI(target)
	if err != nil {
		return nil, false
	}
	copied := *r
	copied.URL, copied.RequestURI = u, target
	return &copied, true
}

func isDots(segment string) bool { return segment == "." || segment == ".." }

// hidesDots reports whether some server finds a dot segment inside a segment. Servers may decode
// before they split, split at a backslash, drop ;parameters, end a name at NUL, or trim its spaces.
func hidesDots(segment string) bool {
	decoded, err := url.PathUnescape(segment)
	if err != nil {
		return true
	}
	for name := range strings.SplitSeq(strings.ReplaceAll(decoded, `\`, "/"), "/") {
		if end := strings.IndexAny(name, ";\x00"); end >= 0 {
			name = name[:end]
		}
		if isDots(strings.TrimRight(name, " ")) {
			return true
		}
	}
	return false
}

// removeDots resolves . and .. as RFC 3986 does. Unlike path.Clean, it keeps empty segments
// and a final slash.
func removeDots(path string) string {
	segments := strings.Split(path, "/")[1:]
	var kept []string
	for _, segment := range segments {
		switch {
		case !isDots(segment):
			kept = append(kept, segment)
		case segment == ".." && len(kept) > 0:
			kept = kept[:len(kept)-1]
		}
	}
	if isDots(segments[len(segments)-1]) {
		kept = append(kept, "")
	}
	return "/" + strings.Join(kept, "/")
}

// upstreamURL returns the URL for which a transport sends the path and query of sent to a server.
func upstreamURL(server, sent *url.URL) *url.URL {
	u := &url.URL{Scheme: server.Scheme, Host: server.Host, RawQuery: sent.RawQuery, ForceQuery: sent.ForceQuery}
	path := sentPath(sent)
	if strings.HasPrefix(path, "//") {
		// Such an Opaque would be read as a host, and a RawPath is used only if it is valid.
		u.Path, u.RawPath = sent.Path, escapeInvalid(path)
	} else {
		u.Opaque = path
	}
	return u
}

// escapeInvalid escapes the bytes that a URL's path cannot hold, and leaves the escapes that it has.
func escapeInvalid(path string) string {
	var escaped strings.Builder
	for i := range len(path) {
		if strings.IndexByte("/%!'()*,;[]", path[i]) >= 0 { // valid in a path, though PathEscape escapes them
			escaped.WriteByte(path[i])
		} else {
			escaped.WriteString(url.PathEscape(path[i : i+1]))
		}
	}
	return escaped.String()
}
