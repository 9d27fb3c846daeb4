package etcdtest

import (
	"crypto/rand"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// StartSecure runs a lone member that demands TLS and a password, and returns
// the settings with which its root user connects.
func StartSecure(tb testing.TB) (*Member, clientv3.Config) {
	tb.Helper()
	m := newCluster(tb, 1, "https")[0]
	const years = 1
	certificate, err := transport.SelfCert(zap.NewNop(), tb.TempDir(), []string{m.Addr()}, years)
	m.must(err)
	m.config.ClientTLSInfo = certificate
	m.Start()

	trust, err := transport.TLSInfo{TrustedCAFile: certificate.CertFile}.ClientConfig()
	m.must(err)
	config := clientv3.Config{Endpoints: []string{m.Addr()}, TLS: trust, DialTimeout: 10 * time.Second, Logger: zap.NewNop()}
	client := Connect(tb, config)

	config.Username, config.Password = "root", rand.Text()
	_, err = client.UserAdd(tb.Context(), config.Username, config.Password)
	m.must(err)
	_, err = client.UserGrantRole(tb.Context(), config.Username, "root")
	m.must(err)
	_, err = client.AuthEnable(tb.Context())
	m.must(err)
	return m, config
}

// CertFile returns the path of the certificate of a member from [StartSecure].
func (m *Member) CertFile() string { return m.config.ClientTLSInfo.CertFile }
