package file_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/spillway-go/spillway/datasource/file"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func TestFolderListsOnlyRuleFiles(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		want := docs{"a.yaml": "1\n", "b.YML": "2\n", "c.Json": "3\n"}
		writeAll(t, "etc", want)
		for _, name := range []string{
			".hidden.yaml", ".a.yaml.swp", "a.yaml~", "#a.yaml#", "#a.yaml", "~a.yaml",
			"a.yaml.bak", "4913", "README.md", "sub/d.yaml", "old.yaml/d.yaml", "rules.schema.json",
		} {
			check.WriteFile(t, filepath.Join("etc", name), "skipped\n")
		}
		link(t, "user@host.1234", "etc/.#a.yaml")
		watch(t, file.New("etc")).expect(promptly, want)
	})
}

func TestFileIsAddedAtOnceAndRemovedAfterFiveSeconds(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		check.WriteFile(t, "etc/a.yaml", "a\n")
		w := started(t, "etc")
		check.WriteFile(t, "etc/b.yaml", "b\nb\n")
		w.expect(promptly, docs{"a.yaml": "a\n", "b.yaml": "b\nb\n"})

		check.Must(t, os.Remove("etc/b.yaml"))
		w.expect(4 * time.Second)
		check.WriteFile(t, "etc/b.yaml", "b\nb\n")
		w.expect(10 * time.Second)

		check.Must(t, os.Remove("etc/b.yaml"))
		check.WriteFile(t, "etc/a.yaml", "A\n")
		w.expect(promptly, docs{"a.yaml": "A\n", "b.yaml": "b\nb\n"})
		w.expectHeld(5*time.Second-promptly, docs{"a.yaml": "A\n"})

		check.WriteFile(t, "etc/b.yaml", "b\n") // shorter than a version that is no longer in force
		w.expect(promptly, docs{"a.yaml": "A\n", "b.yaml": "b\n"})
	})
}

func TestRenamedFileMovesInOneUpdate(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		writeAll(t, "etc", docs{"a.json": "no final newline", "b.json": "1\n2\n"})
		w := started(t, "etc")
		check.Must(t, os.Rename("etc/a.json", "etc/c.json"))
		w.expect(promptly, docs{"b.json": "1\n2\n", "c.json": "no final newline"})
		check.Must(t, os.Rename("etc/c.json", "etc/b.json"))
		w.expect(promptly, docs{"b.json": "no final newline"})
		w.expect(10 * time.Second)
	})
}

func TestDeletingOneOfTwoEqualFilesIsNoRename(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		writeAll(t, "etc", docs{"a.yaml": "1\n", "b.yaml": "1\n"})
		w := started(t, "etc")
		check.Must(t, os.Remove("etc/a.yaml"))
		w.expectHeld(5*time.Second, docs{"b.yaml": "1\n"})
	})
}

func TestHeldFileDoesNotHoldBackOthers(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		writeAll(t, "etc", docs{"a.yaml": "1\n2\n", "b.yaml": "1\n"})
		w := started(t, "etc")
		writeAll(t, "etc", docs{"a.yaml": "1\n", "b.yaml": "2\n"})
		w.expect(promptly, docs{"a.yaml": "1\n2\n", "b.yaml": "2\n"})
		w.expect(time.Second, docs{"a.yaml": "1\n", "b.yaml": "2\n"})
	})
}

func TestRestlessFileDoesNotHoldBackOthers(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		writeAll(t, "etc", docs{"a.yaml": "a\n", "b.yaml": "b\n"})
		w := started(t, "etc")
		churn(t, "etc/a.yaml")
		for _, content := range []string{"1\n", "2\n", "3\n"} {
			check.WriteFile(t, "etc/b.yaml", content)
			w.expect(promptly, docs{"a.yaml": "a\n", "b.yaml": content})
		}
		check.Must(t, os.Remove("etc/b.yaml"))
		w.expectHeld(5*time.Second, docs{"a.yaml": "a\n"})
	})
}

func TestFilesSavedTogetherArriveTogether(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		writeAll(t, "etc", docs{"a.yaml": "0\n", "b.yaml": "0\n"})
		w := started(t, "etc")
		// Sooner or later a scan falls between the two saves.
		for i := range 26 {
			content := string(rune('a'+i)) + "\n"
			check.WriteFile(t, "etc/a.yaml", content)
			time.Sleep(15 * time.Millisecond)
			check.WriteFile(t, "etc/b.yaml", content)
			w.expect(promptly, docs{"a.yaml": content, "b.yaml": content})
			time.Sleep(time.Duration(i) * 3 * time.Millisecond)
		}
	})
}

func TestLostFolderKeepsItsRules(t *testing.T) {
	losses := map[string]func() error{
		"deleted": func() error { return os.RemoveAll("real") },
		"emptied": func() error {
			err := os.Remove("real/b.yaml")
			time.Sleep(time.Second)
			return errors.Join(err, os.Remove("real/a.yaml"))
		},
	}
	for name, lose := range losses {
		for _, watched := range []string{"real", "link"} {
			t.Run(name+"/"+watched, func(t *testing.T) {
				inBubble(t, func(t *testing.T) {
					writeAll(t, "real", docs{"a.yaml": "a\n", "b.yaml": "b\n"})
					link(t, "real", "link")
					w := started(t, watched)

					check.Must(t, lose())
					w.expectHeld(500*time.Millisecond, sourceFailed)
					w.expect(10 * time.Second)

					// The file that is not back yet has its five seconds from now.
					check.WriteFile(t, "real/a.yaml", "A\n")
					w.expect(promptly, docs{"a.yaml": "A\n", "b.yaml": "b\n"})
					w.expect(4500 * time.Millisecond)
					w.expect(2*promptly, docs{"a.yaml": "A\n"})
				})
			})
		}
	}
}

func TestLastDocumentStaysUntilAnotherIsReady(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		check.WriteFile(t, "etc/a.yaml", "a\n")
		w := started(t, "etc")
		check.WriteFile(t, "etc/b.yaml", "")
		churn(t, "etc/b.yaml")
		check.Must(t, os.Remove("etc/a.yaml"))
		w.expect(6 * time.Second)
	})
}
