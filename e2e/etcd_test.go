package e2e

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource/etcd"
	"github.com/spillway-go/spillway/e2e/internal/etcdtest"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func TestEtcdKey(t *testing.T) {
	t.Parallel()
	client := etcdtest.Client(t, etcdtest.Start(t).Addr())
	source := etcd.New(client, "/rules/A")
	check.Must(t, mentions(newInstance(t).Watch(t.Context(), source), "no rule document"))

	commit(t, client, putLimit("A", 1), putLimit("AB", 1))
	in := startInstance(t, source)
	check.Must(t, in.enforces(limits{"A": 1}))

	commit(t, client, clientv3.OpPut("/rules/A", "flow: [{resource: A, qsp: 1}]"))
	in.awaitError("qsp", limits{"A": 1})
	commit(t, client, clientv3.OpDelete("/rules/A"))
	in.awaitError("no rule document", limits{"A": 1})
	commit(t, client, putLimit("A", 2))
	in.awaitHealthy(limits{"A": 2})

	in.Close()
	commit(t, client, putLimit("A", 3)) // the client is still open

	in = startInstance(t, source)
	check.Must(t, client.Close())
	in.awaitError("client is closed", limits{"A": 3})
}

func TestEtcdPrefixAppliesATransactionAsOneSwap(t *testing.T) {
	t.Parallel()
	client := etcdtest.Client(t, etcdtest.Start(t).Addr())
	commit(t, client, putLimit("A", 1), putLimit("B", 1), clientv3.OpPut("/rules-old", limitOn("old", 1)))
	events := make(chan spillway.Event, 100)
	in := startInstance(t, etcd.NewPrefix(client, "/rules"), spillway.OnEvent(func(e spillway.Event) { events <- e }))
	check.Must(t, in.enforces(limits{"A": 1, "B": 1}))
	<-events

	commit(t, client, putLimit("A", 2), clientv3.OpDelete("/rules/B"), putLimit("C", 3))
	in.awaitHealthy(limits{"A": 2, "C": 3})
	if e := <-events; e.Added != 1 || e.Changed != 1 || e.Removed != 1 {
		t.Errorf("the first swap is %+v, want the whole transaction", e)
	}

	commit(t, client, clientv3.OpDelete("/rules/", clientv3.WithPrefix()))
	in.awaitError("no rule document", limits{"A": 2, "C": 3})
}

func TestEtcdKeepsToTheClientsNamespace(t *testing.T) {
	t.Parallel()
	client := etcdtest.Client(t, etcdtest.Start(t).Addr())
	commit(t, client, putLimit("outside", 1))
	client.KV, client.Watcher = namespace.NewKV(client.KV, "team"), namespace.NewWatcher(client.Watcher, "team")
	commit(t, client, putLimit("A", 1))
	in := startInstance(t, etcd.NewPrefix(client, "/rules"))
	commit(t, client, putLimit("A", 2))
	in.awaitHealthy(limits{"A": 2})
}

func TestEtcdChecksFetchNoValues(t *testing.T) {
	t.Parallel()
	member := etcdtest.Start(t)
	var checks, values atomic.Int64
	count := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		err := invoke(ctx, method, request, reply, conn, opts...)
		if response, ok := reply.(*pb.RangeResponse); ok {
			values.Add(int64(len(response.Kvs)))
			if request.(*pb.RangeRequest).KeysOnly {
				checks.Add(1)
			}
		}
		return err
	}
	client := etcdtest.Connect(t, clientv3.Config{
		Endpoints: []string{member.Addr()}, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(count)},
	})
	commit(t, client, putLimit("A", 1), putLimit("B", 1))
	startInstance(t, etcd.NewPrefix(client, "/rules"))
	for deadline := time.Now().Add(patience); checks.Load() < 2; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the prefix is not checked")
		}
		commit(t, client, clientv3.OpPut("/elsewhere", ""))
	}
	if n := values.Load(); n != 2 {
		t.Errorf("fetched %d keys, want each of the two once", n)
	}
}

// BenchmarkEtcdChange times a change from the start of its write until it is in force.
func BenchmarkEtcdChange(b *testing.B) {
	client := etcdtest.Client(b, etcdtest.Start(b).Addr())
	commit(b, client, putLimit("A", 1))
	applied := make(chan spillway.Event, 1)
	startInstance(b, etcd.NewPrefix(client, "/rules"), spillway.OnEvent(func(e spillway.Event) { applied <- e }))
	<-applied

	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		commit(b, client, putLimit("A", len(times)+2))
		check.Must(b, (<-applied).Err)
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	for unit, percent := range map[string]int{"p50-ms": 50, "p99-ms": 99, "max-ms": 100} {
		b.ReportMetric(times[(len(times)-1)*percent/100].Seconds()*1000, unit)
	}
}
