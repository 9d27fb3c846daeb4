package etcdpush

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/internal/syntax/doctree"
	"github.com/spillway-go/spillway/rules"
)

// Timeout is how long [Push.Run] waits for each answer from etcd.
const Timeout = 5 * time.Second

// A Push is a rule document on its way to a key.
type Push struct {
	// File names the document, and Data is its content.
	File string
	Data []byte
	Key  string
	// Prefix, if set, covers Key and the documents whose rule names are taken.
	Prefix string
	// Base, if set, is the revision that the key must be at.
	Base   *int64
	DryRun bool
}

// Run shows how the document differs from what the key holds, and writes it if the key
// still holds that.
func (p Push) Run(ctx context.Context, kv clientv3.KV, w io.Writer) error {
	shown, guards, err := p.look(ctx, kv)
	if err != nil {
		return err
	}
	label := fmt.Sprintf("%s (%s)", p.Key, describe(shown.Revision))
	diff := udiff.Unified(label, p.File, plain(shown.Data), plain(p.Data))
	if diff == "" {
		_, err := fmt.Fprintf(w, "%s is the same as %s; nothing was written\n", p.File, label)
		return err
	}
	if _, err := io.WriteString(w, controls.ReplaceAllStringFunc(diff, escape)); err != nil {
		return err
	}
	if p.Base != nil && *p.Base != shown.Revision {
		return fmt.Errorf("%s is not at revision %d, so nothing was written", label, *p.Base)
	}
	if p.DryRun {
		_, err := fmt.Fprintf(w, "dry run: nothing was written; to write just this change, push with --revision %d\n", shown.Revision)
		return err
	}
	revision, err := p.write(ctx, kv, shown.Revision, guards)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "wrote %s at revision %d\n", p.Key, revision)
	return err
}

// look reads the key and checks the document's rule names. The guards hold for as long
// as that check does.
func (p Push) look(ctx context.Context, kv clientv3.KV) (current Value, guards []clientv3.Cmp, err error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if p.Prefix == "" {
		current, err = Read(ctx, kv, p.Key)
		return current, nil, err
	}

	response, err := kv.Get(ctx, p.Prefix, clientv3.WithPrefix())
	if err != nil {
		return Value{}, nil, fmt.Errorf("read %s from etcd: %w", p.Prefix, err)
	}
	names := make(map[string]rules.Position)
	for _, pair := range response.Kvs {
		if key := string(pair.Key); key == p.Key {
			current = Value{Data: pair.Value, Revision: pair.ModRevision}
		} else {
			// A neighbor that is broken still claims its names, but stops no other push.
			_, _ = rules.Parser{File: key, Names: names}.Parse(pair.Value)
		}
	}
	_, err = rules.Parser{File: p.File, Names: names}.Parse(p.Data)
	untouched := clientv3.Compare(clientv3.ModRevision(p.Prefix), "<", response.Header.Revision+1).WithPrefix()
	return current, []clientv3.Cmp{untouched}, err
}

// write tries again if only other documents have changed, and still leave its names free.
func (p Push) write(ctx context.Context, kv clientv3.KV, shown int64, guards []clientv3.Cmp) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	for {
		revision, refusal := Write(ctx, kv, p.Key, p.Data, shown, guards...)
		if !errors.Is(refusal, datasource.ErrConflict) {
			return revision, refusal
		}
		current, renewed, err := p.look(ctx, kv)
		if err != nil {
			return 0, err
		}
		if current.Revision != shown {
			return 0, refusal
		}
		guards = renewed
	}
}

func describe(revision int64) string {
	if revision == 0 {
		return "no such key"
	}
	return fmt.Sprintf("revision %d", revision)
}

// plain returns a document's text, the same whatever its encoding and line ends.
func plain(data []byte) string {
	text, err := doctree.Decode(data)
	if err != nil {
		return fmt.Sprintf("(%d bytes that are not text)\n", len(data))
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}

// controls finds what a terminal would act on. A value in etcd has passed no check.
var controls = regexp.MustCompile(`[^\P{Cc}\t\n]`)

func escape(control string) string { return strings.Trim(strconv.Quote(control), `"`) }
