package e2e

import (
	"fmt"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/datasource/etcd"
	"github.com/spillway-go/spillway/e2e/internal/etcdtest"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/rules/sentinel"
)

func TestEtcdFollowsASentinelDashboard(t *testing.T) {
	t.Parallel()
	const key = "shop-flow-rules"
	client := etcdtest.Client(t, etcdtest.Start(t).Addr())
	threads := func(n int) clientv3.Op {
		return clientv3.OpPut(key, fmt.Sprintf(`[{"id":1,"app":"shop","resource":"A","limitApp":"default","grade":0,"count":%d.0}]`, n))
	}
	commit(t, client, threads(2))
	in := startInstance(t, datasource.Sentinel(etcd.New(client, key), sentinel.Java, sentinel.Flow))
	held, err := in.Entry(t.Context(), "A")
	check.Must(t, err)
	defer held.Exit()

	commit(t, client, clientv3.OpPut(key, ""))
	in.awaitError("write []", limits{"A": 2})
	commit(t, client, threads(-1))
	in.awaitError("count: is negative", limits{"A": 2})

	commit(t, client, threads(1))
	in.awaitHealthy(limits{"A": 1})
	if _, err := in.Entry(t.Context(), "A"); err == nil {
		t.Error("the call in flight was forgotten")
	}

	commit(t, client, clientv3.OpPut(key, "[]"))
	in.awaitHealthy(limits{})
}
