//go:build unix

package file

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	testcheck "github.com/spillway-go/spillway/internal/testkit/check" // this package has a function named check
	"github.com/spillway-go/spillway/rules"
)

// newScanner returns a scanner of a new folder, and the path of its first file.
func newScanner(tb testing.TB, files, size int) (s *scanner, first string) {
	tb.Helper()
	dir := tb.TempDir()
	for i := range files {
		testcheck.Must(tb, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".yaml")), bytes.Repeat([]byte("1234567\n"), size/8), 0o644))
	}
	return &scanner{root: location{name: dir, path: dir}}, filepath.Join(dir, "0.yaml")
}

// later runs f at a time when the files written so far are an hour old.
func later(t *testing.T, f func(*testing.T)) {
	t.Helper()
	then := time.Now().Add(time.Hour)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(then))
		f(t)
	})
}

// scansUntilRead makes s forget what a file holds, as if it had changed without
// a trace in its metadata, and counts the scans that it takes to find out.
func scansUntilRead(s *scanner, path string) int {
	s.scan()
	s.scan()
	r := s.last[path]
	r.version = contentVersion([]byte("stale"), r.modified)
	s.last[path] = r
	for n := 1; ; n++ {
		if snap, _ := s.scan(); snap.files[path].id != r.id || n == 1000 {
			return n
		}
	}
}

func TestUnchangedFilesAreReadWithinABudget(t *testing.T) {
	tests := []struct {
		name        string
		files, size int
		period      int // in scans
	}{
		{"small", 16, 16 << 10, 1},
		{"large", 1, 2 << 20, 8},
		{"many", 64, 8, 4},
		{"at the size limit", 1, rules.MaxDocumentSize, 64},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s, path := newScanner(t, tt.files, tt.size)
			later(t, func(t *testing.T) {
				// The period began with the two scans that found the file.
				if got, want := scansUntilRead(s, path), max(tt.period-1, 1); got != want {
					t.Errorf("read again after %d scans, want %d", got, want)
				}
			})
		})
	}
}

func TestMetadataOfAFreshFileIsNotTrusted(t *testing.T) {
	s, path := newScanner(t, 1, 2<<20)
	synctest.Test(t, func(t *testing.T) {
		if got := scansUntilRead(s, path); got != 1 {
			t.Errorf("read again after %d scans, want 1", got)
		}
	})
}

func TestLargeFileSavedWithTheSameSizeAndMtime(t *testing.T) {
	const size = 2 << 20
	s, path := newScanner(t, 1, size)
	later(t, func(t *testing.T) {
		s.scan()
		s.scan()
		before := s.last[path].stamp
		content := bytes.Repeat([]byte("\n"), size)
		testcheck.Must(t, os.WriteFile(path, content, 0o644))
		// The file system's clock must move on, as it would have in a real hour.
		for after := before; changeTime(after).Equal(changeTime(before)); {
			testcheck.Must(t, os.Chtimes(path, time.Time{}, before.ModTime()))
			var err error
			after, err = os.Stat(path)
			testcheck.Must(t, err)
		}
		if snap, _ := s.scan(); !bytes.Equal(snap.files[path].data, content) {
			t.Error("the next scan missed the change")
		}
	})
}

func TestScanAcrossASwapIsNotWhole(t *testing.T) {
	root := location{name: "etc", path: filepath.Join(t.TempDir(), "etc")}
	names := []string{"a.yaml", "b.yaml", "c.yaml"}
	swap := func(generation int) {
		dir := fmt.Sprint(root.path, generation)
		errs := []error{os.Mkdir(dir, 0o755)}
		for _, name := range names {
			errs = append(errs, os.WriteFile(filepath.Join(dir, name), []byte(dir), 0o644))
		}
		errs = append(errs, os.Symlink(dir, dir+".tmp"), os.Rename(dir+".tmp", root.path))
		if err := errors.Join(errs...); err != nil {
			t.Error(err)
		}
	}
	swap(0)
	var done atomic.Bool
	go func() {
		defer done.Store(true)
		for i := 1; i < 200; i++ {
			swap(i)
		}
	}()
	s := scanner{root: root}
	for !done.Load() {
		snap, whole := s.scan()
		if first, last := snap.files["etc/a.yaml"], snap.files["etc/c.yaml"]; whole && first.id != last.id {
			t.Errorf("a whole snapshot mixes %s with %s", first.data, last.data)
		}
	}
}

// BenchmarkIdleScan measures the work that is done ten times a second while
// nothing changes.
func BenchmarkIdleScan(b *testing.B) {
	for _, bb := range []struct {
		name        string
		files, size int
	}{
		{"small file", 1, 1 << 10},
		{"16 MiB file", 1, rules.MaxDocumentSize},
		{"1000 files", 1000, 1 << 10},
	} {
		b.Run(bb.name, func(b *testing.B) {
			s, path := newScanner(b, bb.files, bb.size)
			if bb.files == 1 {
				s.root = location{name: path, path: path}
			}
			time.Sleep(timestampStep)
			tracker := newTracker("")
			step := func() {
				snap, _ := s.scan()
				tracker.observe(snap, time.Now())
				tracker.busy()
			}
			step()
			step()
			b.ReportAllocs()
			for b.Loop() {
				step()
			}
		})
	}
}
