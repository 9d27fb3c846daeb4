package etcd

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// silent is a login that etcd never answers.
func silent(ctx context.Context) (*clientv3.Client, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestMisuseFailsWatch(t *testing.T) {
	client := clientv3.NewCtxClient(t.Context())
	nothing := func(context.Context) (*clientv3.Client, error) { return nil, nil }
	for want, source := range map[string]*Source{
		"is empty":           NewPrefix(client, ""),
		"client is nil":      New(nil, "/rules"),
		"needs a nil client": New(client, "/rules", WithClientFunc(silent)),
		"returned no client": New(nil, "/rules", WithClientFunc(nothing)),
	} {
		check.Mentions(t, rig.NewGuard(t, "").Watch(t.Context(), source), want)
	}
}

func TestSilentEtcdAndNoCacheFailWatchWithBothCauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := rig.NewGuard(t, "").Watch(t.Context(), New(nil, "/rules", WithClientFunc(silent), WithCacheFile(newCache(t).path)))
		check.Mentions(t, err, "etcd does not answer")
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v does not say that the cache file is missing", err)
		}
	})
}

func TestSilentEtcdStartsFromCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := rig.NewGuard(t, "")
		check.Must(t, guard.Watch(t.Context(), NewPrefix(nil, "/rules", WithClientFunc(silent), WithCacheFile("testdata/cache-v1.json"))))
		synctest.Wait()
		if rules := guard.Rules(); len(rules) != 1 || rules[0].Document != "/rules/api" {
			t.Errorf("the rules are %+v", rules)
		}
		check.Mentions(t, guard.Sources()[0].Err, "etcd does not answer")
	})
}

func TestOutageIsRetriedOftenAndReportedSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts, reports atomic.Int32
		refused := func(context.Context) (*clientv3.Client, error) {
			attempts.Add(1)
			return nil, errors.New("refused at " + time.Now().String())
		}
		guard := spillway.New(spillway.WithLogger(zap.NewNop()), spillway.OnEvent(func(e spillway.Event) {
			if e.Kind == spillway.RulesRefused {
				reports.Add(1)
			}
		}))
		defer guard.Close()
		check.Must(t, guard.Watch(t.Context(), NewPrefix(nil, "/rules", WithClientFunc(refused), WithCacheFile("testdata/cache-v1.json"))))
		time.Sleep(50 * time.Second)
		if a, r := attempts.Load(), reports.Load(); a < 50 || a > 101 || r != 2 {
			t.Errorf("%d attempts and %d reports in 50 s, want 50 to 101 and 2", a, r)
		}
	})
}
