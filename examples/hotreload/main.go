// Hotreload follows a rules file while it is edited. The permits used under the
// old limit still count under the new one, and a bad edit changes nothing.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource/file"
)

func main() {
	dir, err := os.MkdirTemp("", "hotreload")
	if err != nil {
		log.Fatal(err)
	}
	err = run(context.Background(), filepath.Join(dir, "rules.yaml"))
	err = errors.Join(err, os.RemoveAll(dir))
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string) error {
	save := func(rate string) error {
		return os.WriteFile(path, []byte("flow:\n  - resource: report\n    rate: "+rate+"\n"), 0o600)
	}
	if err := save("0/min"); err != nil {
		return err
	}

	guard := spillway.New()
	defer guard.Close()
	if err := guard.Watch(ctx, file.New(path)); err != nil {
		return err
	}

	for _, rate := range []string{"5/min", "8/min", "lots"} {
		if err := save(rate); err != nil {
			return err
		}
		time.Sleep(250 * time.Millisecond)

		passed := 0
		for range 10 {
			if e, err := guard.Entry(ctx, "report"); err == nil {
				passed++
				e.Exit()
			}
		}
		refused := guard.Sources()[0].Err != nil
		fmt.Printf("rate: %s: passed %d of 10, refused %t\n", rate, passed, refused)
	}
	return nil
}
