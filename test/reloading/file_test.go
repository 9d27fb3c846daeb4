package spillway_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource/file"
)

// saveWithin is how soon a saved file is in force.
const saveWithin = 250 * time.Millisecond

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

func TestFileSurvivesEveryWayOfSaving(t *testing.T) {
	for name, save := range map[string]func(r *rig, path, text string){
		"in place": func(r *rig, path, text string) { write(r.t, path, text) },
		"by rename": func(r *rig, path, text string) {
			write(r.t, path+".tmp", text)
			must(r.t, os.Rename(path+".tmp", path))
		},
		"after its folder was deleted": func(r *rig, path, text string) {
			before := len(r.Rules())
			must(r.t, os.RemoveAll(filepath.Dir(path)))
			time.Sleep(8 * time.Second)
			equal(r.t, "rules while it is missing", len(r.Rules()), before)
			write(r.t, path, text)
		},
		"as a ConfigMap": func(r *rig, path, text string) {
			dir, version := filepath.Dir(path), fmt.Sprint("..", time.Now().UnixNano())
			write(r.t, filepath.Join(dir, version, "rules.yaml"), text)
			must(r.t, os.Symlink(version, filepath.Join(dir, "..tmp")))
			old, err := os.Readlink(filepath.Join(dir, "..data"))
			must(r.t, os.Rename(filepath.Join(dir, "..tmp"), filepath.Join(dir, "..data")))
			if err != nil {
				must(r.t, os.Symlink("..data/rules.yaml", path))
			} else {
				must(r.t, os.RemoveAll(filepath.Join(dir, old)))
			}
		},
	} {
		for _, watched := range []string{"conf/rules.yaml", "conf"} {
			bubble(t, name+", watching "+watched, func(t *testing.T) {
				r, dir := newRig(t, ""), t.TempDir()
				path := filepath.Join(dir, "conf", "rules.yaml")
				save(r, path, limitOn("A", 0))
				must(t, r.Watch(t.Context(), file.New(filepath.Join(dir, watched))))
				for limit := 1; limit <= 5; limit++ {
					time.Sleep(time.Second)
					save(r, path, limitOn("A", limit))
					time.Sleep(saveWithin)
					r.admits("A", limit, 10)
					equal(t, "error", r.Sources()[0].Err, nil)
				}
			})
		}
	}
}

func TestHalfWrittenFileIsNotARuleSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const head, tail = "flow:\n  - {resource: A, ra", "te: 5/h}\n"
		const added = "  - {resource: B, qps: 1}\n"
		r, path := newRig(t, ""), filepath.Join(t.TempDir(), "rules.yaml")
		write(t, path, head+tail)
		must(t, r.Watch(t.Context(), file.New(path)))
		r.admits("A", 5, 6)
		callFor := func(d time.Duration) {
			for range d / (10 * time.Millisecond) {
				r.admits("A", 0, 1)
				time.Sleep(10 * time.Millisecond)
			}
		}

		for _, text := range []string{"", head} {
			write(t, path, text)
			callFor(3 * time.Second)
			mentions(t, r.Sources()[0].Err, path)
		}
		for range 2 {
			write(t, path, head+tail+added)
			callFor(3 * time.Second)
		}
		must(t, os.Chmod(path, 0o600))
		write(t, path, "flow:\n  - {resource: A, rate: 50/h}\n") // parses, but is cut short
		callFor(900 * time.Millisecond)
		write(t, path, head+tail+added)
		callFor(3 * time.Second)
		equal(t, "reloads", len(r.eventsOf(spillway.RulesApplied))-1, 1)

		write(t, path, "flow: []\n")
		time.Sleep(time.Second + saveWithin)
		r.rulesAre()
	})
}

func TestRulesUnderAKeyOfTheApplicationsConfig(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, path := newRig(t, ""), filepath.Join(t.TempDir(), "app.yaml")
		write(t, path, "port: 80\nlimits:\n  "+named("x", "A"))
		must(t, r.Watch(t.Context(), file.New(path, file.WithKey("limits"))))
		r.admits("A", 1, 2)

		write(t, path, "port: 81\nlimit:\n  "+named("x", "A"))
		time.Sleep(saveWithin)
		mentions(t, r.Sources()[0].Err, path, "limits")
		r.admits("A", 0, 1)
	})
}

func TestRuleMovesBetweenFilesWithoutALapse(t *testing.T) {
	const (
		limit = "- {resource: A, rate: 5/h}\n"
		lower = "- {resource: A, rate: 4/h}\n"
		other = "- {resource: B, qps: 1}\n"
	)
	// Each step saves some files, or deletes those with no text.
	for name, steps := range map[string][]docs{
		"to a file that shrinks": {{"a.yaml": other + other, "b.yaml": limit}},
		"to a file that grows":   {{"a.yaml": other, "b.yaml": other + other + lower}},
		"pasted, then cut":       {{"b.yaml": other + lower}, {"a.yaml": other}},
		"renamed and edited":     {{"a.yaml": "", "c.yaml": lower}},
		"edited beside a backup": {{"a-old.yaml": limit}, {"a.yaml": lower}, {"a-old.yaml": ""}},
	} {
		bubble(t, name, func(t *testing.T) {
			r, dir := newRig(t, ""), t.TempDir()
			save := func(files docs) {
				for name, text := range files {
					if text == "" {
						must(t, os.Remove(filepath.Join(dir, name)))
					} else {
						write(t, filepath.Join(dir, name), "flow:\n"+text)
					}
				}
			}
			save(docs{"a.yaml": limit, "b.yaml": other + other})
			must(t, r.Watch(t.Context(), file.New(dir)))
			r.admits("A", 5, 6)

			for _, step := range steps {
				save(step)
				for range 300 {
					time.Sleep(20 * time.Millisecond)
					r.admits("A", 0, 1)
				}
			}
			equal(t, "the second rule's resource", r.Rules()[1].Resource, "B")
		})
	}
}

func TestErrorLeavesWithItsFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, dir := newRig(t, ""), t.TempDir()
		write(t, filepath.Join(dir, "a.yaml"), limitOn("A", 1))
		must(t, r.Watch(t.Context(), file.New(dir)))
		write(t, filepath.Join(dir, "b.yaml"), "flaw: []\n")
		time.Sleep(saveWithin)
		mentions(t, r.Sources()[0].Err, "b.yaml")
		must(t, os.Remove(filepath.Join(dir, "b.yaml")))
		time.Sleep(saveWithin)
		equal(t, "error", r.Sources()[0].Err, nil)
	})
}

// BenchmarkWatch times the start of a Guard, until the rules of a file are in force.
func BenchmarkWatch(b *testing.B) {
	for _, n := range []int{10, 10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			path, text := filepath.Join(b.TempDir(), "rules.yaml"), []byte("flow:\n")
			for i := range n {
				text = fmt.Appendf(text, "  - resource: GET /orders/%d\n    qps: %[1]d\n", i)
			}
			must(b, os.WriteFile(path, text, 0o644))
			must(b, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
			for b.Loop() {
				guard := spillway.New()
				must(b, guard.Watch(b.Context(), file.New(path)))
				guard.Close()
			}
		})
	}
}
