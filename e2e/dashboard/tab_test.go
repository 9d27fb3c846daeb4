package dashboard

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/spillway-go/spillway/e2e/dashboard/internal/chromium"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

// patience is far more than anything should take, even on a busy machine.
const patience = time.Minute

// browser is shared by the tests, each of which has tabs of its own.
var browser context.Context

func TestMain(m *testing.M) {
	ctx, stop, err := chromium.Start()
	if err != nil {
		log.Fatal(err)
	}
	browser = ctx
	status := m.Run()
	stop()
	os.Exit(status)
}

// A tab is worked as a person would: by what it shows, with the mouse and the keys.
type tab struct {
	*testing.T
	ctx context.Context
}

// open fails the test if the page ever throws, or breaks its own content policy.
func open(t *testing.T, url string) tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser)
	check.Must(t, chromedp.Do(ctx))
	messages, heard := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(heard)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type == chromedp.ConsoleException || m.Type == "error" && m.Source != "network" {
				t.Errorf("the page says: %v", m)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-heard
	})

	// Or only one tab at a time would count as seen.
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	check.Must(t, err)
	p := tab{t, ctx}
	p.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(url))
	return p
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	check.Must(p, chromedp.Do(ctx, steps...))
}

// text returns the value of an expression as a string.
func (p tab) text(expression string) string {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
	check.Must(p, err)
	return value
}

// until waits for an expression to be true.
func (p tab) until(format string, args ...any) {
	p.Helper()
	condition := fmt.Sprintf(format, args...)
	for deadline := time.Now().Add(patience); p.text("Boolean("+condition+")") != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("never true: %s\nThe page shows:\n%s", condition, p.text("document.body.innerText"))
		}
	}
}

// sees waits until some element that the selector matches shows all the texts.
func (p tab) sees(selector string, texts ...string) {
	p.Helper()
	var tests []string
	for _, text := range texts {
		tests = append(tests, "e.innerText.includes("+strconv.Quote(text)+")")
	}
	p.until(`[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && %s)`, selector, strings.Join(tests, " && "))
}

// click waits for an element that the selector matches to show just this label and be enabled.
func (p tab) click(selector, label string) {
	p.Helper()
	p.until(`window.target = [...document.querySelectorAll(%q)].find((e) => e.innerText === %q && e.ariaDisabled !== "true")`, selector, label)
	var x, y float64
	_, err := fmt.Sscan(p.text(`(target.scrollIntoView({ block: "center" }), box = target.getClientRects()[0],
		[box.x + box.width / 2, box.y + box.height / 2].join(" "))`), &x, &y)
	check.Must(p, err)
	p.do(chromedp.MouseClickXY(x, y))
}

// press differs from chromedp.KeyEvent in that the page can prevent a key from being typed.
func (p tab) press(keys string) {
	p.Helper()
	for _, r := range keys {
		key := kb.Keys[r]
		event := input.DispatchKeyEventParams{Key: key.Key, Code: key.Code, Text: key.Text, WindowsVirtualKeyCode: key.Windows}
		for _, event.Type = range []input.DispatchKeyEventType{input.DispatchKeyEventTypeKeyDown, input.DispatchKeyEventTypeKeyUp} {
			_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, event)
			check.Must(p, err)
		}
	}
}

func (p tab) signIn() {
	p.Helper()
	p.signInWith(token)
}

func (p tab) signInWith(token string) {
	p.Helper()
	p.click("button", "Sign in")
	p.press(token + "\r")
	p.sees("header", "Sign out")
}

// retype selects a piece of the editor's text, and types over it.
func (p tab) retype(old, keys string) {
	p.Helper()
	p.until(`(area = document.querySelector("textarea"))?.value.includes(%q)`, old)
	p.text(fmt.Sprintf(`(at = area.value.indexOf(%q), area.focus(), area.setSelectionRange(at, at + %d))`, old, len(old)))
	p.press(keys)
}
