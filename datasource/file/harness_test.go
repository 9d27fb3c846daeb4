package file_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/datasource/file"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

// promptly is how soon a save must be in force.
const promptly = 250 * time.Millisecond

// docs is an update in brief: each document's content by its base name, or
// failed. An update with an error is sourceFailed.
type docs map[string]string

const failed = "<error>"

var sourceFailed = docs{"": failed}

// inBubble runs f in virtual time, in an empty working directory.
func inBubble(t *testing.T, f func(*testing.T)) {
	t.Helper()
	t.Chdir(t.TempDir())
	synctest.Test(t, f)
}

// A watcher runs a source in place of a Guard. It refuses documents that
// contain "bad".
type watcher struct {
	t       *testing.T
	mu      sync.Mutex
	updates []datasource.Update
}

func watch(t *testing.T, source *file.Source) *watcher {
	t.Helper()
	w := &watcher{t: t}
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := source.Run(t.Context(), w.deliver); !errors.Is(err, context.Canceled) {
			t.Errorf("Run returned %v, want context.Canceled", err)
		}
	})
	t.Cleanup(wg.Wait)
	synctest.Wait()
	return w
}

// started watches path and takes the first update.
func started(t *testing.T, path string) *watcher {
	t.Helper()
	w := watch(t, file.New(path))
	w.one(2 * time.Second)
	return w
}

func (w *watcher) deliver(update datasource.Update) map[string]error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.updates = append(w.updates, update)
	refused := make(map[string]error)
	for _, doc := range update.Documents {
		if bytes.Contains(doc.Data, []byte("bad")) {
			refused[doc.Name] = errors.New("bad document")
		}
	}
	return refused
}

// take lets d pass and returns the updates that have not been taken yet.
func (w *watcher) take(d time.Duration) []datasource.Update {
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	updates := w.updates
	w.updates = nil
	return updates
}

// one lets d pass and returns the only update.
func (w *watcher) one(d time.Duration) datasource.Update {
	w.t.Helper()
	updates := w.take(d)
	if len(updates) != 1 {
		w.t.Fatalf("after %v: got %q, want one update", d, brief(updates))
	}
	return updates[0]
}

// expect lets d pass and checks that exactly these updates have come.
func (w *watcher) expect(d time.Duration, want ...docs) {
	w.t.Helper()
	if diff := cmp.Diff(want, brief(w.take(d))); diff != "" {
		w.t.Fatalf("updates after %v (-want +got):\n%s", d, diff)
	}
}

// expectHeld checks that want comes once hold has passed, and no sooner.
func (w *watcher) expectHeld(hold time.Duration, want docs) {
	w.t.Helper()
	w.expect(hold - time.Millisecond)
	w.expect(promptly, want)
}

func brief(updates []datasource.Update) []docs {
	var all []docs
	for _, update := range updates {
		d := make(docs)
		if update.Err != nil {
			d[""] = failed
		}
		for _, doc := range update.Documents {
			content := string(doc.Data)
			if doc.Err != nil {
				content = failed
			}
			d[filepath.Base(doc.Name)] = content
		}
		all = append(all, d)
	}
	return all
}

// every calls f with 0, 1, 2 and so on, once in each period, until the test ends.
func every(t *testing.T, period time.Duration, f func(i int) error) {
	t.Helper()
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := 0; t.Context().Err() == nil; i++ {
			if err := f(i); err != nil {
				t.Error(err)
				return
			}
			time.Sleep(period)
		}
	})
	t.Cleanup(wg.Wait)
}

func writeAll(t *testing.T, dir string, files docs) {
	t.Helper()
	for name, content := range files {
		check.WriteFile(t, filepath.Join(dir, name), content)
	}
}

// link points path at target in one step.
func link(t *testing.T, target, path string) {
	t.Helper()
	check.Must(t, os.Symlink(target, path+"_tmp"))
	check.Must(t, os.Rename(path+"_tmp", path))
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	check.Mentions(t, err, filepath.FromSlash(text))
}
