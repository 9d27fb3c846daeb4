package file_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

// A swapper replaces all the files of the folder "etc" with a new generation.
type swapper func(t *testing.T, generation int, files docs)

// swapConfigMap takes the same steps as the kubelet, and takes them slowly.
func swapConfigMap(t *testing.T, generation int, files docs) {
	t.Helper()
	dir := ".." + strconv.Itoa(generation)
	writeAll(t, filepath.Join("etc", dir), files)
	link(t, dir, "etc/..data")
	time.Sleep(5 * time.Millisecond)
	for name := range files {
		link(t, filepath.Join("..data", name), filepath.Join("etc", name))
	}
	links, err := filepath.Glob("etc/*.yaml")
	check.Must(t, err)
	for _, path := range links {
		if _, ok := files[filepath.Base(path)]; !ok {
			check.Must(t, os.Remove(path))
		}
	}
	check.Must(t, os.RemoveAll("etc/.."+strconv.Itoa(generation-1)))
}

func swapFolderLink(t *testing.T, generation int, files docs) {
	t.Helper()
	dir := "release" + strconv.Itoa(generation)
	writeAll(t, dir, files)
	link(t, dir, "etc")
}

func TestSwapIsOneUpdate(t *testing.T) {
	steps := []struct {
		name  string
		files docs
		held  bool
	}{
		{"both change", docs{"a.yaml": "x\ny\n", "b.yaml": "z\n"}, false},
		{"a rule moves", docs{"a.yaml": "x\n", "b.yaml": "z\ny\n"}, true},
		{"a file is added", docs{"a.yaml": "X\n", "b.yaml": "z\ny\n", "c.yaml": "w\n"}, false},
		{"two files merge", docs{"a.yaml": "X\nw\n", "b.yaml": "z\ny\n"}, true},
		{"a file is renamed", docs{"a.yaml": "X\nW\n", "d.yaml": "z\ny\n"}, false},
	}
	for name, swap := range map[string]swapper{"ConfigMap": swapConfigMap, "folder link": swapFolderLink} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				swap(t, 0, docs{"a.yaml": "1\n2\n", "b.yaml": "3\n"})
				w := started(t, "etc")
				for i, step := range steps {
					t.Log(step.name)
					swap(t, i+1, step.files)
					if step.held {
						w.expect(900 * time.Millisecond)
					}
					w.expect(promptly, step.files)
					w.expect(time.Second)
				}
			})
		})
	}
}

func TestOneFileOfAConfigMap(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		swapConfigMap(t, 0, docs{"a.yaml": "0\n"})
		w := started(t, "etc/a.yaml")
		for i := 1; i <= 5; i++ {
			files := docs{"a.yaml": strconv.Itoa(i) + "\n"}
			swapConfigMap(t, i, files)
			w.expect(promptly, files)
		}
	})
}

func TestFilesChangeOneByOneAfterASwap(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		files := docs{"a.yaml": "a\n", "b.yaml": "b\n"}
		swapFolderLink(t, 0, files)
		w := started(t, "etc")
		swapFolderLink(t, 1, files)
		w.expect(promptly)
		check.Must(t, os.Remove("etc/b.yaml"))
		w.expectHeld(5*time.Second, docs{"a.yaml": "a\n"})
	})
}

func TestSwapGivesUpOnARestlessFile(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		swapFolderLink(t, 0, docs{"a.yaml": "a\n", "b.yaml": "b\n"})
		w := started(t, "etc")
		swapFolderLink(t, 1, docs{"a.yaml": "A\n", "b.yaml": "B\n"})
		churn(t, "etc/a.yaml")
		w.expectHeld(3*time.Second, docs{"a.yaml": "a\n", "b.yaml": "B\n"})
	})
}
