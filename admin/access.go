package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// A role is what a request may do.
type role uint8

const (
	viewer role = iota // reads all but the values written in rules
	editor             // reads and changes everything
)

// A gate gives each request its role.
type gate struct {
	hasToken   bool
	publicView bool
	// Hashes are compared, so that the time taken tells nothing of the token's length either.
	tokenHash [sha256.Size]byte
}

func newGate(s settings) gate {
	return gate{hasToken: s.token != "", publicView: s.publicView, tokenHash: sha256.Sum256([]byte(s.token))}
}

// admit returns the role of a request that has at least the one needed.
func (g gate) admit(r *http.Request, needed role) (role, error) {
	// Other schemes are left to whatever stands in front, such as a proxy with a password.
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch {
	case !g.hasToken && needed == editor:
		return viewer, refuse(http.StatusForbidden, "this dashboard is read-only, because it was given no token")
	case !g.hasToken:
		return viewer, nil
	case strings.EqualFold(scheme, "Bearer"):
		hash := sha256.Sum256([]byte(strings.TrimSpace(token)))
		if subtle.ConstantTimeCompare(hash[:], g.tokenHash[:]) == 0 {
			return viewer, refuse(http.StatusUnauthorized, "the token is wrong")
		}
		return editor, nil
	case g.publicView && needed == viewer:
		return viewer, nil
	}
	return viewer, refuse(http.StatusUnauthorized, "this needs the token, in the header Authorization: Bearer TOKEN")
}

// contentPolicy lets the page load nothing but its own files, and turn no text into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// protect keeps other sites from using an operator's browser against next.
func protect(next http.Handler) http.Handler {
	var origins http.CrossOriginProtection
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if origins.Check(r) != nil {
			writeProblem(w, refuse(http.StatusForbidden, "a page of another origin may change nothing here"))
			return
		}
		next.ServeHTTP(w, r)
	})
}
