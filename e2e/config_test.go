package e2e

import (
	"context"
	"crypto/x509"
	"net"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.uber.org/zap"

	"github.com/spillway-go/spillway/config"
	"github.com/spillway-go/spillway/e2e/internal/etcdtest"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func open(t *testing.T, settings config.Settings) (*config.Guard, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	guard, err := settings.Open(ctx)
	if err == nil {
		t.Cleanup(guard.Close)
	}
	return guard, err
}

func TestSettingsReachASecureEtcdAndStartWithoutIt(t *testing.T) {
	member, root := etcdtest.StartSecure(t)
	client := etcdtest.Connect(t, root)
	commit(t, client, putLimit("a", 1))
	settings := config.Settings{Log: config.Log{Level: "error"}, Etcd: config.Etcd{
		Endpoints: []string{"https://" + member.Addr()},
		Key:       "/rules/a",
		CacheFile: filepath.Join(t.TempDir(), "cache.json"),
		Username:  root.Username,
		Password:  config.NewSecret("wrong"),
		TLS:       config.TLS{CAFile: member.CertFile()},
	}}
	_, err := open(t, settings)
	check.Must(t, mentions(err, "authentication failed"))

	settings.Etcd.Password = config.NewSecret(root.Password)
	first, err := open(t, settings)
	check.Must(t, err)
	instance{first.Guard, t}.awaitHealthy(limits{"a": 1})
	first.Close()

	member.Stop()
	second, err := open(t, settings)
	check.Must(t, err)
	check.Must(t, instance{second.Guard, t}.enforces(limits{"a": 1}))

	member.Start()
	commit(t, etcdtest.Connect(t, root), putLimit("a", 2))
	instance{second.Guard, t}.awaitHealthy(limits{"a": 2})
}

func TestSettingsReachASecureRedis(t *testing.T) {
	const (
		password = "007 p@ss/#%?:é"
		years    = 1
	)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check.Must(t, err)
	address := listener.Addr().String()
	_, port, _ := net.SplitHostPort(address)
	pem, err := transport.SelfCert(zap.NewNop(), t.TempDir(), []string{address}, years, x509.ExtKeyUsageClientAuth)
	check.Must(t, err)
	check.Must(t, listener.Close())
	startRedis(t, "--requirepass", password, "--tls-port", port,
		"--tls-cert-file", pem.CertFile, "--tls-key-file", pem.KeyFile, "--tls-ca-cert-file", pem.CertFile)

	rules := saveAs(t, "rules.yaml", "flow: [{resource: a, rate: 1/day, cluster: true}, {resource: b, qps: 1000, cluster: true}]")
	admits := func(prefix string) bool {
		guard, err := open(t, config.Settings{Rules: []string{rules}, Log: config.Log{Level: "error"}, Redis: config.Redis{
			URL:      config.NewSecret("rediss://" + address),
			Password: config.NewSecret(password),
			Prefix:   prefix,
			Timeout:  patience,
			TLS:      config.TLS{CAFile: pem.CertFile, CertFile: pem.CertFile, KeyFile: pem.KeyFile},
		}})
		check.Must(t, err)
		e, err := guard.Entry(t.Context(), "a")
		e.Exit()
		check.Must(t, guard.Store().Err)

		guard.Close()
		check.Eventually(t, patience, func() error {
			e, _ := guard.Entry(t.Context(), "b")
			e.Exit()
			return mentions(guard.Store().Err, "closed")
		})
		return err == nil
	}
	if first, second, other := admits("shop"), admits("shop"), admits("blog"); !first || second || !other {
		t.Errorf("admitted %t, then %t under the same prefix and %t under another", first, second, other)
	}
}
