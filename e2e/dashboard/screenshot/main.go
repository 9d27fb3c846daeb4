// Screenshot takes the picture in the manual. It puts a Guard under a shop's traffic for five
// minutes, during which scrapers arrive, a limit is lowered and a dependency fails.
//
//	go -C e2e run ./dashboard/screenshot -o ../docs/dashboard.png
//
// The page uses the fonts Inter and JetBrains Mono where they are installed.
package main

import (
	"context"
	"crypto/rand"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/admin"
	"github.com/spillway-go/spillway/datasource/file"
	"github.com/spillway-go/spillway/e2e/dashboard/internal/chromium"
)

//go:embed rules.yaml
var document []byte

func main() {
	output := flag.String("o", "dashboard.png", "the file to write")
	length := flag.Duration("after", 5*time.Minute, "how long the traffic runs first")
	flag.Parse()
	if err := run(*output, *length); err != nil {
		log.Fatal(err)
	}
}

func run(output string, length time.Duration) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	folder, err := os.MkdirTemp("", "spillway-screenshot")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder) //nolint:errcheck // It is temporary.
	path := filepath.Join(folder, "rules.yaml")
	if err := os.WriteFile(path, document, 0o600); err != nil {
		return err
	}

	guard := spillway.New()
	defer guard.Close()
	if err := guard.Watch(ctx, file.New(path)); err != nil {
		return err
	}
	token := rand.Text()
	server, err := admin.Listen(":0", guard, admin.WithToken(token))
	if err != nil {
		return err
	}
	defer server.Close() //nolint:errcheck // The program ends.
	url := fmt.Sprintf("http://%s/", server.Addr())
	fmt.Printf("watch at %s with the token %s\n", url, token)

	for _, s := range streams {
		go s.run(ctx, guard, length)
	}
	picture, err := operate(url, token, length)
	if err != nil {
		return err
	}
	return writeCompact(output, picture)
}

// operate does as an operator would: watches, lowers a limit, and watches again.
func operate(url, token string, length time.Duration) ([]byte, error) {
	browser, stop, err := chromium.Start()
	if err != nil {
		return nil, err
	}
	defer stop()
	ctx, cancel := context.WithTimeout(browser, length+time.Minute)
	defer cancel()

	if err := chromedp.Do(ctx,
		chromedp.EmulateViewport(1360, 844, chromedp.EmulateScale(1.5)),
		chromedp.Sleep(length/2),
		chromedp.Navigate(url),
		chromedp.Click(`//button[.="Sign in"]`),
		chromedp.SendKeys(`//input[@name="token"]`, token+"\r"),
		chromedp.Click(`//a[.="Edit"]`),
		chromedp.Focus(`//textarea`),
		chromedp.Evaluate[chromedp.Void](`{
			const area = document.activeElement;
			area.value = area.value.replace("qps: 500", "qps: 40");
			area.dispatchEvent(new Event("input"));
		}`),
		chromedp.Click(`//button[.="Save"][@aria-disabled="false"]`),
		chromedp.WaitVisible(`//strong[.="Saved and in force"]`),
		chromedp.Click(`//a[.="Overview"]`),
		chromedp.Evaluate[chromedp.Void](`document.styleSheets[0].insertRule(".host { display: none }")`),
		chromedp.Sleep(length/2),
	); err != nil {
		return nil, err
	}
	return chromedp.Run(ctx, chromedp.CaptureScreenshot())
}
