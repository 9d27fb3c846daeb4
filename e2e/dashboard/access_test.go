package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/spillway-go/spillway/admin"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func TestViewTokenIsOfferedNothingThatWouldFail(t *testing.T) {
	t.Parallel()
	const viewToken = "only-look"
	s := newService(t).watchFile(`
flow: [{name: logins, resource: login, rate: 1/h, per: user, show_keys: true, unless: {key: written-value}}]
degrade: [{name: fuse, resource: payments, error_count: 1, open_for: 1h}]
`).serve(admin.WithToken(token), admin.WithViewToken(viewToken))
	s.admits(1, 3, "login", nil, entry.Attr("user", "alice"))
	s.admits(1, 3, "payments", errors.New("boom"))
	s.write("flow: [{resource: login, qsp: 1}]\n")

	p := open(t, s.url)
	p.signInWith(viewToken)
	p.sees("header", "read-only")
	p.sees(".banner", "rules.yaml has an error")
	for _, view := range []struct{ tab, selector, text string }{
		{"Overview", "#resources", "payments"},
		{"Rules", "#rules", "alice"},
		{"Sources", "#documents", "rules.yaml"},
	} {
		p.click("nav a", view.tab)
		p.sees(view.selector, view.text)
		p.until(`!/Edit|Fix|Reset|#edit|written-value/.test(document.body.innerHTML)`)
	}

	// A colleague's link to the editor says what to do, and that works.
	source := s.guard.Sources()[0]
	p.text(fmt.Sprintf(`location.hash = "edit?" + new URLSearchParams({ source: %q, document: %q })`, source.Name, source.Documents[0].Name))
	p.sees("main", "Your token may only look")
	p.click("button", "Sign out")
	p.sees("main", "Token needed")
	p.signIn()
	p.until(`document.querySelector("textarea")?.value.includes("qsp")`)
}

func TestPageSaysThatTokensAreLimited(t *testing.T) {
	t.Parallel()
	s := newService(t).watchFile(limits).serve(admin.WithToken(token))
	signedIn, newcomer := open(t, s.url+"/#rules"), open(t, s.url)
	signedIn.signIn()
	signedIn.sees("#rules", "rate 2/h")
	newcomer.click("button", "Sign in")

	guess, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+"/api/status", nil)
	check.Must(t, err)
	guess.Header.Set("Authorization", "Bearer wrong")
	for range 10 {
		response, err := http.DefaultClient.Do(guess)
		check.Must(t, err)
		check.Must(t, response.Body.Close())
	}

	newcomer.press(token + "\r")
	newcomer.sees("dialog", "Too many wrong tokens", "try again in a minute")
	signedIn.sees(".banner", "too many wrong tokens", "What you see is from")
	signedIn.sees("header", "Waiting", "Sign out")
	signedIn.sees("main.stale #rules", "rate 2/h")

	// The page has kept its token, and goes on once the limit is over.
	s.restart(admin.WithToken(token))
	signedIn.sees("header", "Live", "Sign out")
	signedIn.until(`!document.querySelector(".banner, .stale")`)
}
