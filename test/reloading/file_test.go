package reloading

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource/file"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// saveWithin is how soon a saved file is in force.
const saveWithin = 250 * time.Millisecond

func TestFileSurvivesEveryWayOfSaving(t *testing.T) {
	for name, save := range map[string]func(r *rig.Rig, path, text string){
		"in place": func(r *rig.Rig, path, text string) { check.WriteFile(r.T, path, text) },
		"by rename": func(r *rig.Rig, path, text string) {
			check.WriteFile(r.T, path+".tmp", text)
			check.Must(r.T, os.Rename(path+".tmp", path))
		},
		"after its folder was deleted": func(r *rig.Rig, path, text string) {
			before := len(r.Rules())
			check.Must(r.T, os.RemoveAll(filepath.Dir(path)))
			time.Sleep(8 * time.Second)
			check.Equal(r.T, "rules while it is missing", len(r.Rules()), before)
			check.WriteFile(r.T, path, text)
		},
		"as a ConfigMap": func(r *rig.Rig, path, text string) {
			dir, version := filepath.Dir(path), fmt.Sprint("..", time.Now().UnixNano())
			check.WriteFile(r.T, filepath.Join(dir, version, "rules.yaml"), text)
			check.Must(r.T, os.Symlink(version, filepath.Join(dir, "..tmp")))
			old, err := os.Readlink(filepath.Join(dir, "..data"))
			check.Must(r.T, os.Rename(filepath.Join(dir, "..tmp"), filepath.Join(dir, "..data")))
			if err != nil {
				check.Must(r.T, os.Symlink("..data/rules.yaml", path))
			} else {
				check.Must(r.T, os.RemoveAll(filepath.Join(dir, old)))
			}
		},
	} {
		for _, watched := range []string{"conf/rules.yaml", "conf"} {
			rig.Bubble(t, name+", watching "+watched, func(t *testing.T) {
				r, dir := rig.New(t, ""), t.TempDir()
				path := filepath.Join(dir, "conf", "rules.yaml")
				save(r, path, rig.LimitOn("A", 0))
				check.Must(t, r.Watch(t.Context(), file.New(filepath.Join(dir, watched))))
				for limit := 1; limit <= 5; limit++ {
					time.Sleep(time.Second)
					save(r, path, rig.LimitOn("A", limit))
					time.Sleep(saveWithin)
					r.Admits("A", limit, 10)
					check.Equal(t, "error", r.Sources()[0].Err, nil)
				}
			})
		}
	}
}

func TestHalfWrittenFileIsNotARuleSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const head, tail = "flow:\n  - {resource: A, ra", "te: 5/h}\n"
		const added = "  - {resource: B, qps: 1}\n"
		r, path := rig.New(t, ""), filepath.Join(t.TempDir(), "rules.yaml")
		check.WriteFile(t, path, head+tail)
		check.Must(t, r.Watch(t.Context(), file.New(path)))
		r.Admits("A", 5, 6)
		callFor := func(d time.Duration) {
			for range d / (10 * time.Millisecond) {
				r.Admits("A", 0, 1)
				time.Sleep(10 * time.Millisecond)
			}
		}

		for _, text := range []string{"", head} {
			check.WriteFile(t, path, text)
			callFor(3 * time.Second)
			check.Mentions(t, r.Sources()[0].Err, path)
		}
		for range 2 {
			check.WriteFile(t, path, head+tail+added)
			callFor(3 * time.Second)
		}
		check.Must(t, os.Chmod(path, 0o600))
		check.WriteFile(t, path, "flow:\n  - {resource: A, rate: 50/h}\n") // parses, but is cut short
		callFor(900 * time.Millisecond)
		check.WriteFile(t, path, head+tail+added)
		callFor(3 * time.Second)
		check.Equal(t, "reloads", len(r.EventsOf(spillway.RulesApplied))-1, 1)

		check.WriteFile(t, path, "flow: []\n")
		time.Sleep(time.Second + saveWithin)
		rulesAre(r)
	})
}

func TestRulesUnderAKeyOfTheApplicationsConfig(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, path := rig.New(t, ""), filepath.Join(t.TempDir(), "app.yaml")
		check.WriteFile(t, path, "port: 80\nlimits:\n  "+named("x", "A"))
		check.Must(t, r.Watch(t.Context(), file.New(path, file.WithKey("limits"))))
		r.Admits("A", 1, 2)

		check.WriteFile(t, path, "port: 81\nlimit:\n  "+named("x", "A"))
		time.Sleep(saveWithin)
		check.Mentions(t, r.Sources()[0].Err, path, "limits")
		r.Admits("A", 0, 1)
	})
}

func TestRuleMovesBetweenFilesWithoutALapse(t *testing.T) {
	const (
		limit = "- {resource: A, rate: 5/h}\n"
		lower = "- {resource: A, rate: 4/h}\n"
		other = "- {resource: B, qps: 1}\n"
	)
	// Each step saves some files, or deletes those with no text.
	for name, steps := range map[string][]rig.Docs{
		"to a file that shrinks": {{"a.yaml": other + other, "b.yaml": limit}},
		"to a file that grows":   {{"a.yaml": other, "b.yaml": other + other + lower}},
		"pasted, then cut":       {{"b.yaml": other + lower}, {"a.yaml": other}},
		"renamed and edited":     {{"a.yaml": "", "c.yaml": lower}},
		"edited beside a backup": {{"a-old.yaml": limit}, {"a.yaml": lower}, {"a-old.yaml": ""}},
	} {
		rig.Bubble(t, name, func(t *testing.T) {
			r, dir := rig.New(t, ""), t.TempDir()
			save := func(files rig.Docs) {
				for name, text := range files {
					if text == "" {
						check.Must(t, os.Remove(filepath.Join(dir, name)))
					} else {
						check.WriteFile(t, filepath.Join(dir, name), "flow:\n"+text)
					}
				}
			}
			save(rig.Docs{"a.yaml": limit, "b.yaml": other + other})
			check.Must(t, r.Watch(t.Context(), file.New(dir)))
			r.Admits("A", 5, 6)

			for _, step := range steps {
				save(step)
				for range 300 {
					time.Sleep(20 * time.Millisecond)
					r.Admits("A", 0, 1)
				}
			}
			check.Equal(t, "the second rule's resource", r.Rules()[1].Resource, "B")
		})
	}
}

func TestErrorLeavesWithItsFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, dir := rig.New(t, ""), t.TempDir()
		check.WriteFile(t, filepath.Join(dir, "a.yaml"), rig.LimitOn("A", 1))
		check.Must(t, r.Watch(t.Context(), file.New(dir)))
		check.WriteFile(t, filepath.Join(dir, "b.yaml"), "flaw: []\n")
		time.Sleep(saveWithin)
		check.Mentions(t, r.Sources()[0].Err, "b.yaml")
		check.Must(t, os.Remove(filepath.Join(dir, "b.yaml")))
		time.Sleep(saveWithin)
		check.Equal(t, "error", r.Sources()[0].Err, nil)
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
			check.Must(b, os.WriteFile(path, text, 0o644))
			check.Must(b, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
			for b.Loop() {
				guard := spillway.New()
				check.Must(b, guard.Watch(b.Context(), file.New(path)))
				guard.Close()
			}
		})
	}
}
