// Package etcdtest runs etcd on loopback, inside a test's process or beside it.
package etcdtest

import (
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

const readyWithin = 30 * time.Second

// A Member is one etcd server. It keeps its address and data when it is stopped.
type Member struct {
	tb     testing.TB
	config *embed.Config
	server *embed.Etcd // nil while stopped
}

// A Cluster is the members of one etcd cluster.
type Cluster []*Member

// Start runs a cluster of one member until the test ends.
func Start(tb testing.TB) *Member {
	tb.Helper()
	return StartCluster(tb, 1)[0]
}

// StartCluster runs a cluster until the test ends.
func StartCluster(tb testing.TB, size int) Cluster {
	tb.Helper()
	c := newCluster(tb, size, "http")
	c.Start()
	return c
}

func newCluster(tb testing.TB, size int, scheme string) Cluster {
	tb.Helper()
	c, peers := make(Cluster, size), make([]string, size)
	for i := range c {
		cfg := newConfig("member"+strconv.Itoa(i), tb.TempDir(), url.URL{Scheme: scheme, Host: freeAddr(tb)}, freeAddr(tb))
		c[i], peers[i] = &Member{tb: tb, config: cfg}, cfg.Name+"="+cfg.ListenPeerUrls[0].String()
		tb.Cleanup(c[i].Stop)
	}
	for _, m := range c {
		m.config.InitialCluster = strings.Join(peers, ",")
	}
	return c
}

func newConfig(name, dir string, clients url.URL, peerAddr string) *embed.Config {
	cfg := embed.NewConfig()
	cfg.Name, cfg.Dir = name, dir
	cfg.ListenClientUrls = []url.URL{clients}
	cfg.ListenPeerUrls = []url.URL{{Scheme: "http", Host: peerAddr}}
	cfg.AdvertiseClientUrls, cfg.AdvertisePeerUrls = cfg.ListenClientUrls, cfg.ListenPeerUrls
	cfg.InitialCluster = cfg.InitialClusterFromName(name)
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	cfg.EnableGRPCGateway = false
	cfg.UnsafeNoFsync = true
	cfg.BcryptCost = 4 // the lowest: the default takes seconds under the race detector
	return cfg
}

// Start starts the members that are stopped, and waits until all serve clients.
func (c Cluster) Start() {
	for _, m := range c {
		if m.server == nil {
			server, err := embed.StartEtcd(m.config)
			m.must(err)
			m.server = server
		}
	}
	for _, m := range c {
		select {
		case <-m.server.Server.ReadyNotify():
		case <-time.After(readyWithin):
			m.tb.Fatalf("etcd %s is not ready after %v", m.config.Name, readyWithin)
		}
	}
}

// Addrs returns each member's [Member.Addr].
func (c Cluster) Addrs() []string {
	addrs := make([]string, len(c))
	for i, m := range c {
		addrs[i] = m.Addr()
	}
	return addrs
}

// Addr returns the host and port on which the member serves clients.
func (m *Member) Addr() string { return m.config.ListenClientUrls[0].Host }

// IsLeader reports whether the member is running and leads its cluster.
func (m *Member) IsLeader() bool {
	return m.server != nil && m.server.Server.Leader() == m.server.Server.MemberID()
}

// Start starts a stopped member, and waits until it serves clients.
func (m *Member) Start() { Cluster{m}.Start() }

// Stop stops the member, if it is running.
func (m *Member) Stop() {
	if m.server != nil {
		// Without this, Close would wait for open watches and hand over the lead.
		m.server.Server.HardStop()
		m.server.Close()
		m.server = nil
	}
}

// Restart stops the member and starts it again.
func (m *Member) Restart() {
	m.Stop()
	m.Start()
}

// Backup copies the data of a lone member, which it restarts to do so. The result
// restarts the member from that copy, at the revision that it had then.
func (m *Member) Backup() (restore func()) {
	backup := m.tb.TempDir()
	m.Stop()
	m.must(os.CopyFS(backup, os.DirFS(m.config.Dir)))
	m.Start()
	return func() {
		m.Stop()
		m.config.Dir = backup
		m.Start()
	}
}

func (m *Member) must(err error) {
	m.tb.Helper()
	if err != nil {
		m.tb.Fatalf("etcd %s: %v", m.config.Name, err)
	}
}

// Client returns a client with default settings and no log. It is closed when
// the test ends.
func Client(tb testing.TB, addrs ...string) *clientv3.Client {
	tb.Helper()
	return Connect(tb, clientv3.Config{Endpoints: addrs, Logger: zap.NewNop()})
}

// Connect returns a client that is closed when the test ends.
func Connect(tb testing.TB, config clientv3.Config) *clientv3.Client {
	tb.Helper()
	client, err := clientv3.New(config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = client.Close() })
	return client
}
