package e2e

import (
	"os"
	"path/filepath"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/spillway-go/spillway/datasource/etcd"
	"github.com/spillway-go/spillway/e2e/internal/etcdtest"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func TestEtcdCacheFileHasTheLastGoodRules(t *testing.T) {
	t.Parallel()
	member := etcdtest.Start(t)
	client := etcdtest.Client(t, member.Addr())
	cache := etcd.WithCacheFile(filepath.Join(t.TempDir(), "cache.json"))
	source := etcd.NewPrefix(client, "/rules", cache)
	commit(t, client, putLimit("A", 1), putLimit("B", 1))
	in := startInstance(t, source)
	commit(t, client, putLimit("A", 2), clientv3.OpPut("/rules/B", "flow: [{resource: B, qsp: 1}]"))
	in.awaitError("qsp", limits{"A": 2, "B": 1})
	in.Close()
	check.Must(t, mentions(newInstance(t).Watch(t.Context(), source), "qsp"))

	member.Stop()
	check.Must(t, mentions(newInstance(t).Watch(t.Context(), etcd.NewPrefix(client, "/other", cache)), "belongs to"))
	in = startInstance(t, source)
	in.awaitError("connection refused", limits{"A": 2, "B": 1})
	member.Start()
	in.awaitError("qsp", limits{"A": 2, "B": 1})
}

func TestEtcdUnwritableCacheFileIsShownAndStopsNothing(t *testing.T) {
	t.Parallel()
	client := etcdtest.Client(t, etcdtest.Start(t).Addr())
	obstacle := filepath.Join(t.TempDir(), "folder")
	check.Must(t, os.WriteFile(obstacle, nil, 0o600))
	path := filepath.Join(obstacle, "cache.json")

	commit(t, client, putLimit("A", 1))
	in := startInstance(t, etcd.NewPrefix(client, "/rules", etcd.WithCacheFile(path)))
	in.awaitError("cannot be written", limits{"A": 1})
	commit(t, client, putLimit("A", 2))
	check.Eventually(t, patience, func() error { return in.enforces(limits{"A": 2}) })
	in.awaitError("cannot be written", limits{"A": 2})
	commit(t, client, clientv3.OpDelete("/rules/A"))
	in.awaitError("no rule document", limits{"A": 2})
	commit(t, client, putLimit("A", 3))
	in.awaitError("cannot be written", limits{"A": 3})

	check.Must(t, os.Remove(obstacle))
	in.awaitHealthy(limits{"A": 3})
	_, err := os.Stat(path)
	check.Must(t, err)
}
