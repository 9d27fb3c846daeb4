package etcd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

var rulesPrefix = keyRange{Key: "/rules/", Prefix: true}

func newCache(t *testing.T) *cacheFile {
	return &cacheFile{path: filepath.Join(t.TempDir(), "cache.json"), keys: rulesPrefix}
}

func wantCached(t *testing.T, c *cacheFile, want documents) {
	t.Helper()
	got, err := c.load()
	check.Must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("cached documents (-want +got):\n%s", diff)
	}
}

func TestCacheOfFormat1Opens(t *testing.T) {
	wantCached(t, &cacheFile{path: "testdata/cache-v1.json", keys: rulesPrefix},
		documents{"/rules/api": []byte("flow: [{resource: api, qps: 10}]\n")})
}

func TestUnusableCacheSaysWhyAndIsReplaced(t *testing.T) {
	for content, want := range map[string]string{
		``:                                "corrupt",
		`{"format": 1, "key": "/ru`:       "corrupt",
		`{}`:                              "no format version",
		`{"documents": [], "format": 2}`:  "has format 2",
		`{"format": 1, "key": "/rules/"}`: `belongs to the key "/rules/", not to the prefix "/rules/"`,
		`{"format": 1, "key": "/other/", "prefix": true}`: `belongs to the prefix "/other/"`,
		`{"format": 1, "key": "/rules/", "prefix": true}`: "no document",
	} {
		c := newCache(t)
		check.Must(t, os.WriteFile(c.path, []byte(content), 0o600))
		_, err := c.load()
		check.Mentions(t, err, want)
		check.Mentions(t, err, c.path)

		docs := documents{"/rules/utf16": []byte("\xff\xfef\x00")}
		check.Must(t, c.save(docs))
		wantCached(t, c, docs)
	}
}

func TestCacheHasALimit(t *testing.T) {
	c := newCache(t)
	check.Must(t, c.save(documents{"/rules/a": []byte("flow: []")}))
	check.Must(t, os.Truncate(c.path, 64<<20+1))
	_, err := c.load()
	check.Mentions(t, err, "larger than 64 MiB")
}

func TestCacheIsPrivateAndReplacedOnlyByAChange(t *testing.T) {
	c := &cacheFile{path: filepath.Join(t.TempDir(), "new", "cache.json"), keys: rulesPrefix}
	save := func(text string) os.FileInfo {
		check.Must(t, c.save(documents{"a": []byte(text), "b": nil}))
		info, err := os.Stat(c.path)
		check.Must(t, err)
		return info
	}
	first := save("1")
	if mode := first.Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the mode is %v", mode)
	}
	if !os.SameFile(first, save("1")) {
		t.Error("the same documents replaced the file")
	}
	if os.SameFile(first, save("2")) {
		t.Error("a change was written in place")
	}
}

// refuseBad is a Guard that refuses the documents that say "bad".
func refuseBad(u datasource.Update) map[string]error {
	refused := make(map[string]error)
	for _, d := range u.Documents {
		if string(d.Data) == "bad" {
			refused[d.Name] = errors.New("bad")
		}
	}
	return refused
}

func TestCacheHoldsWhatIsInForce(t *testing.T) {
	one, two, bad := []byte("1"), []byte("2"), []byte("bad")
	p := &publisher{deliver: refuseBad, cache: newCache(t)}
	p.publish(t.Context(), documents{"a": one, "b": one, "deleted": one})
	p.publish(t.Context(), documents{"a": two, "b": bad, "never good": bad})
	want := documents{"a": two, "b": one}
	wantCached(t, p.cache, want)

	p.publish(t.Context(), documents{})
	wantCached(t, p.cache, want)

	// A start that fails leaves the file alone.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	(&publisher{deliver: refuseBad, cache: p.cache}).publish(ctx, documents{"a": bad})
	wantCached(t, p.cache, want)

	// A start from the file knows its documents to be good.
	p = &publisher{deliver: refuseBad, cache: p.cache}
	p.fail(errors.New("down"))
	p.publish(t.Context(), documents{"a": bad, "b": two})
	wantCached(t, p.cache, documents{"a": two, "b": two})

	// The Guard can come to accept a document with no change in etcd.
	p.deliver = func(datasource.Update) map[string]error { return nil }
	p.retry(t.Context(), documents{"a": bad, "b": two})
	wantCached(t, p.cache, documents{"a": bad, "b": two})
}

func TestCacheKeepsKeysThatAreNotText(t *testing.T) {
	for _, prefix := range []string{"/règles/", "/r\xe8gles/", `"`} {
		c := newCache(t)
		c.keys.Key = prefix
		docs := documents{prefix + "\xe8": []byte("1"), prefix + "\xe9": []byte("2"), prefix + `a"`: []byte("3")}
		check.Must(t, c.save(docs))
		wantCached(t, c, docs)
	}
}
