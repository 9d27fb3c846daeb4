package etcdpush_test

import (
	"context"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/spillway-go/spillway/internal/etcdpush"
)

// holding is an etcd that can only be read, and has this value under every key.
type holding struct {
	clientv3.KV
	value string
}

func (h holding) Get(context.Context, string, ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return &clientv3.GetResponse{Kvs: []*mvccpb.KeyValue{{Value: []byte(h.value), ModRevision: 1}}}, nil
}

func TestDifferenceShowsControlCharactersAsText(t *testing.T) {
	var out strings.Builder
	push := etcdpush.Push{File: "a.yaml", Data: []byte("flow: []\n"), Key: "k", DryRun: true}
	err := push.Run(t.Context(), holding{value: "\x1b[2J\r\u009b\té\n"}, &out)
	if want := `-\x1b[2J\r\u009b` + "\té\n"; err != nil || !strings.Contains(out.String(), want) {
		t.Errorf("got %q and %v, want the line %q", &out, err, want)
	}
}
