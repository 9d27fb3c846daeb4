package e2e

import (
	"context"
	"fmt"
	"maps"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/datasource/etcd"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// limits maps resources to their concurrency limits.
type limits map[string]int

func limitOn(resource string, n int) string {
	return fmt.Sprintf("flow: [{resource: %s, concurrency: %d}]", resource, n)
}

func putLimit(resource string, n int) clientv3.Op {
	return clientv3.OpPut("/rules/"+resource, limitOn(resource, n))
}

// commit writes one transaction, as soon as etcd takes it, and returns its revision.
func commit(tb testing.TB, client *clientv3.Client, ops ...clientv3.Op) (revision int64) {
	tb.Helper()
	check.Eventually(tb, patience, func() error {
		ctx, cancel := context.WithTimeout(tb.Context(), patience/4)
		defer cancel()
		response, err := client.Txn(ctx).Then(ops...).Commit()
		if err == nil {
			revision = response.Header.Revision
		}
		return err
	})
	return revision
}

// clientsOf has a source make its own clients.
func clientsOf(config clientv3.Config) etcd.Option {
	return etcd.WithClientFunc(func(ctx context.Context) (*clientv3.Client, error) {
		config.Context = ctx
		return clientv3.New(config)
	})
}

// An instance is a Guard that watches one source.
type instance struct {
	*spillway.Guard
	tb testing.TB
}

func newInstance(tb testing.TB, opts ...spillway.Option) instance {
	tb.Helper()
	return instance{rig.NewGuard(tb, "", opts...), tb}
}

func startInstance(tb testing.TB, source datasource.Source, opts ...spillway.Option) instance {
	tb.Helper()
	in := newInstance(tb, opts...)
	check.Must(tb, in.Watch(tb.Context(), source))
	return in
}

func (in instance) enforces(want limits) error {
	got := limits{}
	for _, rule := range in.Rules() {
		got[rule.Resource] = int(rule.Flow.Limit.Permits())
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the limits are %v, want %v", got, want)
	}
	return nil
}

// awaitHealthy waits until the limits are in force and the source has no error.
func (in instance) awaitHealthy(want limits) {
	in.tb.Helper()
	check.Eventually(in.tb, patience, func() error {
		if err := in.Sources()[0].Err; err != nil {
			return err
		}
		return in.enforces(want)
	})
}

// awaitError waits until the source has an error with text, and wants the limits in force then.
func (in instance) awaitError(text string, want limits) {
	in.tb.Helper()
	check.Eventually(in.tb, patience, func() error { return mentions(in.Sources()[0].Err, text) })
	check.Must(in.tb, in.enforces(want))
}
