package dashboard

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/flow/cluster"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/redistest"
)

func TestTrafficAppears(t *testing.T) {
	t.Parallel()
	s := newService(t).watchFile(`
flow:
  - {name: per-user, resource: "api/*", rate: 3/h, per: user, show_keys: true, unless: {key: written-value}}
  - {name: learner, resource: "api/*", concurrency: auto, max: 40}
system:
  - {name: overload, latency: 9s}
`).serve()
	p := open(t, s.url)
	p.sees("#resources", "No call has been made yet")
	p.sees("header", "Live", "read-only")

	s.keepCalling("api/search", entry.Attr("user", "alice"))
	p.sees("#resources tr", "api/search")
	p.sees("#blocking li", "per-user", "api/*", "alice", "/s")
	p.sees("#traffic", "3 in all")
	p.until(`document.querySelector("#traffic .area.blocked")?.getBBox().height > 0`)

	p.click("#resources a", "api/search")
	p.sees("#rules tr", "per-user", "rules.yaml", `unless key="…"`)
	p.sees("#rules tr", "learner", "/ 40", "adaptive")
	p.sees("#rules tr", "overload", "(inbound)", "/ 9 s")
	p.until(`!/written-value|Reset/.test(document.body.innerHTML)`)
}

func TestNamesAreText(t *testing.T) {
	t.Parallel()
	const script, image = "<script>alert(1)</script>", `<img src=x onerror=alert(1)>&amp;#?%`
	s := newService(t).watchFile(fmt.Sprintf("flow: [{name: '%s', resource: '%s', qps: 0, per: user, show_keys: true}]\n", image, script)).serve()
	s.keepCalling(script, entry.Attr("user", "<b>bob</b>"))
	s.admits(1, 1, strings.Repeat("long", 60), nil)

	p := open(t, s.url)
	showsAsText := func(selector string, texts ...string) {
		t.Helper()
		p.sees(selector, texts...)
		p.until(`!document.querySelector("main :is(script, img, b)")`)
		p.until(`[document.documentElement, ...document.querySelectorAll(".scroller")].every((e) => e.scrollWidth <= e.clientWidth)`)
	}
	p.do(chromedp.EmulateViewport(360, 740))
	showsAsText("#blocking", script, image, "<b>bob</b>")
	p.click("#resources a", script)
	showsAsText("h1", script)
	p.click("nav a", "Overview")
	p.click("#blocking a", image)
	showsAsText("#rules tr", image, "<b>bob</b>")
}

func TestTenThousandByKeyboard(t *testing.T) {
	t.Parallel()
	s := newService(t).serve()
	for i := range 10_000 {
		s.admits(1, 1, fmt.Sprintf("r%04d", i), nil)
	}
	p := open(t, s.url)
	p.sees(".pager", "1–25 of 10,000")
	p.press("/r999")
	p.until(`document.querySelectorAll("#resources tbody tr").length === 10`)
	p.press("\t\r") // the first heading
	p.until(`document.activeElement.parentNode.ariaSort === "ascending"`)
	p.press("\r")
	p.sees("#resources tbody tr:first-child", "r9999")

	// The focus stays with a row that a refresh moves.
	p.click("th button", "Passed/s")
	p.until(`location.hash.includes("sort=-passed") && document.activeElement.parentNode.ariaSort === "descending"`)
	p.text(`document.querySelector("#resources [data-key=r9995] a").focus()`)
	s.keepCalling("r9995")
	p.sees("#resources tbody tr:first-child", "r9995")
	p.press("\r")
	p.sees("h1", "r9995")
}

func TestTroubleCannotBeMissed(t *testing.T) {
	t.Parallel()
	redis, err := redistest.Start(redistest.Program())
	check.Must(t, err)
	t.Cleanup(redis.Stop)
	store, err := cluster.Open("redis://" + redis.Addr)
	check.Must(t, err)
	t.Cleanup(store.Close)

	const good = "flow: [{resource: A, qps: 1000, cluster: true}]\n"
	s := newService(t, spillway.WithStore(store)).watchFile(good).serve()
	p := open(t, s.url+"/#rules")
	p.sees("#rules", "qps 1000")
	p.until(`!document.querySelector(".banner")`)

	redis.Kill()
	s.keepCalling("A")
	s.write(strings.Replace(good, "qps", "qsp", 1))
	p.sees(".banner", "rules.yaml has an error", `did you mean "qps"`)
	p.sees(".banner", "The store has been lost")
	p.until(`document.title.startsWith("⚠")`)

	s.down.Store(true)
	p.sees(".banner", "Connection lost", "What you see is from")
	p.sees("header", "Offline")

	s.write(good)
	s.down.Store(false)
	p.until(`document.querySelectorAll(".banner").length === 1`)
	p.sees("header", "Live")
}
