package route

import (
	"encoding/hex"
	"net/url"
	"path"
	"strings"
)

// steps are what some servers do to a path before they route it, and others do not.
var steps = [...]func(string) string{
	cutFragment,      // nginx, Node.js, fasthttp
	dropParameters,   // Tomcat, Jetty, Spring
	decodeSlashes,    // nginx, gin, Flask
	turnBackslashes,  // IIS, and the URL class of JavaScript
	decodeUnreserved, // most, but not echo, chi or Express
	mergeSlashes,     // nginx, Flask
	Clean,            // nginx, Tomcat
}

// Readings calls visit with each path that a common server could make of one that was sent,
// starting with the most processed. They still have their escapes, and some may be equal.
// Letter case is left to the caller.
func Readings(sent string, visit func(reading string)) {
	if !strings.HasPrefix(sent, "/") {
		sent = "/" + sent
	}
	if IsPlain(sent) {
		visit(sent)
		return
	}
	readFrom(0, sent, visit)
}

func readFrom(step int, sent string, visit func(string)) {
	if step == len(steps) {
		visit(sent)
		return
	}
	if processed := steps[step](sent); processed != sent {
		readFrom(step+1, processed, visit)
	}
	readFrom(step+1, sent, visit)
}

// MostProcessed returns the first of a path's [Readings].
func MostProcessed(sent string) string {
	if IsPlain(sent) {
		return sent
	}
	if !strings.HasPrefix(sent, "/") {
		sent = "/" + sent
	}
	for _, step := range steps {
		sent = step(sent)
	}
	return sent
}

// IsPlain reports whether a path is sure to have a single reading, which needs no decoding.
func IsPlain(sent string) bool {
	for i := range len(sent) {
		switch sent[i] {
		case '%', ';', '#', '\\':
			return false
		case '/':
			if last := i == len(sent)-1; last && i > 0 || !last && (sent[i+1] == '/' || sent[i+1] == '.') {
				return false
			}
		}
	}
	return true
}

func cutFragment(sent string) string {
	before, _, _ := strings.Cut(sent, "#")
	return before
}

// dropParameters takes ";name=value" off each segment.
func dropParameters(sent string) string {
	if !strings.Contains(sent, ";") {
		return sent
	}
	var kept strings.Builder
	for segment := range strings.SplitSeq(sent[1:], "/") {
		name, _, _ := strings.Cut(segment, ";")
		kept.WriteByte('/')
		kept.WriteString(name)
	}
	return kept.String()
}

func decodeSlashes(sent string) string {
	return decodeIf(sent, func(c byte) bool { return c == '/' })
}

func turnBackslashes(sent string) string {
	decoded := decodeIf(sent, func(c byte) bool { return c == '\\' })
	return strings.ReplaceAll(decoded, `\`, "/")
}

func decodeUnreserved(sent string) string { return decodeIf(sent, isUnreserved) }

// isUnreserved reports whether a byte never needs an escape.
func isUnreserved(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("-._~", c) >= 0
}

func mergeSlashes(sent string) string {
	if !strings.Contains(sent, "//") {
		return sent
	}
	merged := make([]byte, 0, len(sent))
	for i := range len(sent) {
		if i == 0 || sent[i] != '/' || sent[i-1] != '/' {
			merged = append(merged, sent[i])
		}
	}
	return string(merged)
}

// Clean returns a path with no dot segment, empty segment or final slash.
func Clean(p string) string {
	if !strings.HasPrefix(p, "/") {
		p = "/" + p
	}
	return path.Clean(p)
}

// Text returns a reading as rules would spell it. An escape that servers disagree on stays,
// since another reading has it decoded.
func Text(reading string) string {
	return decodeIf(reading, func(c byte) bool { return c != '/' && !isUnreserved(c) })
}

// Decode decodes every escape. Like most servers, it takes a stray % for itself.
func Decode(text string) string { return decodeIf(text, func(byte) bool { return true }) }

// decodeIf decodes the escapes of the wanted bytes. It allocates only if there are any.
func decodeIf(text string, wanted func(byte) bool) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var decoded strings.Builder
	copied := 0
	for i := 0; i+2 < len(text); i++ {
		if text[i] != '%' {
			continue
		}
		var c [1]byte
		if _, err := hex.Decode(c[:], []byte(text[i+1:i+3])); err == nil && wanted(c[0]) {
			decoded.WriteString(text[copied:i])
			decoded.WriteByte(c[0])
			copied = i + 3
		}
	}
	if copied == 0 {
		return text
	}
	decoded.WriteString(text[copied:])
	return decoded.String()
}

// Sent returns the path of a URL as its client sent it, but for the choice of which bytes
// to escape where that changes no reading.
func Sent(u *url.URL) string {
	// Middleware that rewrites Path often leaves RawPath behind.
	if u.RawPath != "" && Decode(u.RawPath) == u.Path {
		return u.RawPath
	}
	if strings.IndexByte(u.Path, '%') >= 0 || strings.IndexByte(u.Path, '#') >= 0 {
		return u.EscapedPath()
	}
	return u.Path
}
