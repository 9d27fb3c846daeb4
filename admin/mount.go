package admin

import (
	"net/http"
	"net/url"
	"path"
	"strings"
)

// anywhere serves mux under whatever prefix a request has. It can, because no path of the
// mux is more than one folder deep, and the page's links are all relative.
func anywhere(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked := r.URL // what the browser resolves links against, which StripPrefix has lost
		if u, err := url.ParseRequestURI(r.RequestURI); err == nil {
			asked = u
		}
		folder, name := path.Split(r.URL.Path)
		folder = path.Base(folder)

		inner := r.Clone(r.Context())
		switch {
		case strings.HasSuffix(asked.Path, "/"):
			inner.URL.Path = "/"
		case name == "metrics":
			inner.URL.Path = "/metrics"
		case (folder == "api" || folder == "assets") && !isPageUnder(mux, r, folder, name):
			inner.URL.Path = "/" + folder + "/" + name
		default:
			// http.Redirect would resolve this against a path that may have been stripped.
			w.Header().Set("Location", "./"+path.Base(asked.EscapedPath())+"/")
			w.WriteHeader(http.StatusTemporaryRedirect)
			return
		}
		inner.URL.RawPath = ""
		mux.ServeHTTP(w, inner)
	})
}

// isPageUnder reports whether a browser asks for a page, such as /api/admin, whose prefix
// only looks like one of our folders.
func isPageUnder(mux *http.ServeMux, r *http.Request, folder, name string) bool {
	if !strings.Contains(r.Header.Get("Accept"), "text/html") {
		return false
	}
	_, pattern := mux.Handler(&http.Request{Method: r.Method, URL: &url.URL{Path: "/" + folder + "/" + name}})
	return pattern == ""
}
