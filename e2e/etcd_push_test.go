package e2e

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/e2e/internal/etcdtest"
	"github.com/spillway-go/spillway/e2e/internal/proxy"
	"github.com/spillway-go/spillway/internal/etcdpush"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func TestEtcdPush(t *testing.T) {
	t.Parallel()
	network := proxy.Start(t, etcdtest.Start(t).Addr())
	client := etcdtest.Client(t, network.Addr())
	write := func(data string, revision int64, want error) int64 {
		t.Helper()
		revision, err := etcdpush.Write(t.Context(), client, "/rules", []byte(data), revision)
		if !errors.Is(err, want) {
			t.Fatalf("got the error %v, want %v", err, want)
		}
		return revision
	}
	holds := func(data string, revision int64) {
		t.Helper()
		got, err := etcdpush.Read(t.Context(), client, "/rules")
		check.Must(t, err)
		if string(got.Data) != data || got.Revision != revision {
			t.Fatalf("got %q at %d, want %q at %d", got.Data, got.Revision, data, revision)
		}
	}

	holds("", 0)
	first := write("one", 0, nil)
	write("rival", 0, datasource.ErrConflict)
	holds("one", first)
	second := write("two", first, nil)
	write("rival", first, datasource.ErrConflict)
	for _, size := range []int{1600 << 10, 3 << 20} { // over the server's limit, and the client's
		write(string(make([]byte, size)), second, etcdpush.ErrTooLarge)
	}
	holds("two", second)

	network.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := etcdpush.Write(ctx, client, "/rules", []byte("three"), second)
	check.Must(t, mentions(err, "did not confirm"))
}
