package file_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/spillway-go/spillway/datasource/file"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/rules"
)

func TestEveryWayOfSaving(t *testing.T) {
	const path = "etc/a.yaml"
	saves := map[string]func(t *testing.T, content string){
		"in place": func(t *testing.T, content string) {
			check.WriteFile(t, path, "")
			time.Sleep(300 * time.Millisecond)
			check.WriteFile(t, path, content)
		},
		"rename over": func(t *testing.T, content string) {
			check.WriteFile(t, "etc/sed4Xq2", content)
			check.Must(t, os.Rename("etc/sed4Xq2", path))
		},
		"rename away and rewrite": func(t *testing.T, content string) {
			check.Must(t, os.Rename(path, path+"~"))
			time.Sleep(300 * time.Millisecond)
			check.WriteFile(t, path, content)
		},
		"same size and mtime": func(t *testing.T, content string) {
			info, err := os.Stat(path)
			check.Must(t, err)
			check.WriteFile(t, path, content)
			check.Must(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
		},
		"target of a link": func(t *testing.T, content string) {
			check.WriteFile(t, "elsewhere/target", content)
			link(t, "../elsewhere/target", path)
		},
		"folder made again": func(t *testing.T, content string) {
			check.Must(t, os.RemoveAll("etc"))
			time.Sleep(300 * time.Millisecond)
			check.WriteFile(t, path, content)
		},
	}
	for name, save := range saves {
		for _, watched := range []string{path, "etc"} {
			t.Run(name+"/"+filepath.Base(watched), func(t *testing.T) {
				inBubble(t, func(t *testing.T) {
					check.WriteFile(t, path, "qps: 9\n")
					w := started(t, watched)
					for i := range 5 {
						content := fmt.Sprintf("qps: %d\n", i)
						save(t, content)
						w.expect(promptly, docs{"a.yaml": content})
						w.expect(1013 * time.Millisecond) // out of step with the scans
					}
				})
			})
		}
	}
}

func TestOnlyChangesAreDelivered(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		check.WriteFile(t, "a.yaml", "1\n")
		w := started(t, "a.yaml")
		check.Must(t, os.Chmod("a.yaml", 0o600))
		w.expect(2 * time.Second)
		check.Must(t, os.Chtimes("a.yaml", time.Now(), time.Now()))
		w.expect(2 * time.Second)
		check.WriteFile(t, "a.yaml", "")
		w.expect(500 * time.Millisecond)
		check.WriteFile(t, "a.yaml", "1\n")
		w.expect(10 * time.Second)
	})
}

func TestVersionThatMayBeHalfWrittenWaits(t *testing.T) {
	for name, content := range map[string]string{
		"empty":            "",
		"fewer lines":      "1\n",
		"no final newline": "1\n2\n3",
		"half of a CRLF":   "1\r\n2\r\n3\r",
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				check.WriteFile(t, "a.yaml", "1\n2\n")
				w := started(t, "a.yaml")
				check.WriteFile(t, "a.yaml", content)
				w.expectHeld(time.Second, docs{"a.yaml": content})
			})
		})
	}
}

func TestSlowWriterIsDeliveredOnce(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		const content = "a\nb\nc: 10\n"
		check.WriteFile(t, "a.yaml", "1\n2\n3\n")
		w := started(t, "a.yaml")
		for n := range len(content) {
			check.WriteFile(t, "a.yaml", content[:n])
			w.expect(900 * time.Millisecond)
		}
		check.WriteFile(t, "a.yaml", content)
		w.expect(promptly, docs{"a.yaml": content})
	})
}

func TestLinesAreComparedWithTheVersionInForce(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		check.WriteFile(t, "a.yaml", "1\n2\n")
		w := started(t, "a.yaml")

		check.WriteFile(t, "a.yaml", "1\n2\nbad\n")
		w.expect(promptly, docs{"a.yaml": "1\n2\nbad\n"})
		check.WriteFile(t, "a.yaml", "1\n3\n")
		w.expect(promptly, docs{"a.yaml": "1\n3\n"})

		check.WriteFile(t, "a.yaml", "bad\n")
		w.expectHeld(time.Second, docs{"a.yaml": "bad\n"})
		check.WriteFile(t, "a.yaml", "1\n")
		w.expectHeld(time.Second, docs{"a.yaml": "1\n"})
		check.WriteFile(t, "a.yaml", "2\n")
		w.expect(promptly, docs{"a.yaml": "2\n"})
	})
}

func TestFileSavedTenTimesASecond(t *testing.T) {
	// Each save leaves the file empty for a while, at the same pace as the scans.
	for offset := time.Millisecond; offset < 100*time.Millisecond; offset += 14 * time.Millisecond {
		t.Run(offset.String(), func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				check.WriteFile(t, "a.yaml", "start\n")
				w := started(t, "a.yaml")
				time.Sleep(offset)
				every(t, 60*time.Millisecond, func(i int) error {
					truncated := os.Truncate("a.yaml", 0)
					time.Sleep(40 * time.Millisecond)
					return errors.Join(truncated, os.WriteFile("a.yaml", fmt.Appendln(nil, i), 0o644))
				})
				for range 12 {
					got := brief(w.take(promptly))
					if len(got) == 0 {
						t.Fatal("no version got through")
					}
					for _, d := range got {
						if d["a.yaml"] == "" {
							t.Fatal("the empty file was delivered")
						}
					}
				}
			})
		})
	}
}

func TestStart(t *testing.T) {
	t.Run("whole file", func(t *testing.T) {
		inBubble(t, func(t *testing.T) {
			check.WriteFile(t, "a.yaml", "1\n")
			watch(t, file.New("a.yaml")).expect(promptly, docs{"a.yaml": "1\n"})
		})
	})
	t.Run("old file with no final newline", func(t *testing.T) {
		inBubble(t, func(t *testing.T) {
			check.WriteFile(t, "a.json", "{}")
			check.Must(t, os.Chtimes("a.json", time.Time{}, time.Now().Add(-2*time.Second)))
			watch(t, file.New("a.json")).expect(promptly, docs{"a.json": "{}"})
		})
	})
	t.Run("fresh file with no final newline", func(t *testing.T) {
		inBubble(t, func(t *testing.T) {
			files := docs{"a.json": "{}", "b.yaml": "1\n"}
			writeAll(t, "etc", files)
			watch(t, file.New("etc")).expectHeld(time.Second, files)
		})
	})
	t.Run("file that never settles", func(t *testing.T) {
		inBubble(t, func(t *testing.T) {
			writeAll(t, "etc", docs{"a.yaml": "1", "b.yaml": "1\n"})
			churn(t, "etc/a.yaml")
			update := watch(t, file.New("etc")).one(4 * time.Second)
			wantError(t, update.Documents[0].Err, "etc/a.yaml: the file keeps changing")
			check.Must(t, update.Documents[1].Err)
		})
	})
	t.Run("missing path", func(t *testing.T) {
		inBubble(t, func(t *testing.T) {
			err := watch(t, file.New("a.yaml")).one(0).Err
			if !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("got %v, want fs.ErrNotExist", err)
			}
			wantError(t, err, "read a.yaml")
		})
	})
	t.Run("folder with no rule file", func(t *testing.T) {
		inBubble(t, func(t *testing.T) {
			check.WriteFile(t, "etc/notes.txt", "1\n")
			wantError(t, watch(t, file.New("etc")).one(0).Err, "etc: the folder has no *.yaml")
		})
	})
	t.Run("empty path", func(t *testing.T) {
		wantError(t, file.New("").Run(t.Context(), nil), "is empty")
	})
}

// churn rewrites a file faster than it can be read twice.
func churn(t *testing.T, path string) {
	t.Helper()
	every(t, 7*time.Millisecond, func(i int) error {
		return os.WriteFile(path, []byte(strconv.Itoa(i)+"\n"), 0o644)
	})
}

func TestMissingFileIsAnErrorUntilItIsBack(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		check.WriteFile(t, "a.yaml", "1\n")
		w := started(t, "a.yaml")
		for _, content := range []string{"1\n", "2\n"} {
			check.Must(t, os.Remove("a.yaml"))
			w.expectHeld(500*time.Millisecond, sourceFailed)
			w.expect(10 * time.Second)
			check.WriteFile(t, "a.yaml", "")
			w.expect(500 * time.Millisecond)
			check.WriteFile(t, "a.yaml", content)
			w.expect(promptly, docs{"a.yaml": content})
		}
	})
}

func TestUnreadableFile(t *testing.T) {
	tests := map[string]struct {
		create func(path string) error
		want   string
	}{
		"broken link": {
			func(path string) error { return os.Symlink("nowhere", path) },
			"read etc/a.yaml: broken link to nowhere",
		},
		"link to itself": {
			func(path string) error { return os.Symlink(filepath.Base(path), path) },
			"read etc/a.yaml: ",
		},
		"link to a folder": {
			func(path string) error { return os.Symlink("..", path) },
			"read etc/a.yaml: not a regular file",
		},
		"too large": {
			func(path string) error {
				return errors.Join(os.WriteFile(path, nil, 0o644), os.Truncate(path, rules.MaxDocumentSize+1))
			},
			"read etc/a.yaml: larger than the limit of 16 MiB",
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				check.WriteFile(t, "etc/a.yaml", "1\n")
				w := started(t, "etc")

				check.Must(t, os.Remove("etc/a.yaml"))
				check.Must(t, tt.create("etc/a.yaml"))
				w.expect(400 * time.Millisecond)
				wantError(t, w.one(promptly).Documents[0].Err, tt.want)
				w.expect(6 * time.Second)

				check.Must(t, os.Remove("etc/a.yaml"))
				check.WriteFile(t, "etc/a.yaml", "1\n")
				w.expect(promptly, docs{"a.yaml": "1\n"})
			})
		})
	}
}

func TestRelativePathIsPinnedAndShownAsWritten(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		check.WriteFile(t, "etc/a.yaml", "1\n")
		source := file.New("./etc/")
		w := watch(t, source)
		if got := w.one(promptly).Documents[0].Name; got != "./etc/a.yaml" || source.Name() != "./etc/" {
			t.Errorf("got document %q of source %q", got, source.Name())
		}
		t.Chdir("etc")
		check.WriteFile(t, "a.yaml", "2\n")
		w.expect(promptly, docs{"a.yaml": "2\n"})
	})
}

func TestSourceServesSeveralGuards(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		check.WriteFile(t, "a.yaml", "1\n")
		source := file.New("a.yaml")
		first := watch(t, source)
		first.expect(promptly, docs{"a.yaml": "1\n"})
		second := watch(t, source)
		second.expect(promptly, docs{"a.yaml": "1\n"})
		check.WriteFile(t, "a.yaml", "2\n")
		first.expect(promptly, docs{"a.yaml": "2\n"})
		second.expect(0, docs{"a.yaml": "2\n"})
	})
}

func TestWithKey(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		check.WriteFile(t, "app.yaml", "port: 80\nlimits:\n  flow:\n    - {resource: checkout, qps: 5}\n")
		doc := watch(t, file.New("app.yaml", file.WithKey("limits"))).one(promptly).Documents[0]
		set, err := doc.Parse(doc.Data)
		check.Must(t, err)
		if len(set.Flow) != 1 || set.Flow[0].Resource != "checkout" {
			t.Errorf("got %+v, want the rule for checkout", set)
		}
		_, err = doc.Parse([]byte("limits:\n  flwo: []\n"))
		wantError(t, err, "app.yaml:2")
	})
}
