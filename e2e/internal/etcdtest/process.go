package etcdtest

import (
	"io"
	"log"
	"net/url"
	"os"
	"os/exec"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"
)

// serveArgument makes a test program an etcd server.
const serveArgument = "serve-etcd"

// Main is the body of TestMain for a package that calls [StartProcess].
func Main(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != serveArgument {
		m.Run()
		return
	}
	dir, clientAddr, peerAddr := os.Args[2], os.Args[3], os.Args[4]
	config := newConfig("alone", dir, url.URL{Scheme: "http", Host: clientAddr}, peerAddr)
	config.UnsafeNoFsync = false // it must survive being killed
	if _, err := embed.StartEtcd(config); err != nil {
		log.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // until the test has gone, however it ends
}

// A Process is an etcd server that can be sent signals. It keeps its address and data when
// it is killed.
type Process struct {
	// Addr is the host and port on which it serves clients.
	Addr string

	tb            testing.TB
	dir, peerAddr string
	cmd           *exec.Cmd
}

// StartProcess runs etcd until the test ends. It does not wait for it to serve.
func StartProcess(tb testing.TB) *Process {
	tb.Helper()
	p := &Process{Addr: freeAddr(tb), tb: tb, dir: tb.TempDir(), peerAddr: freeAddr(tb)}
	if err := p.Revive(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(p.Kill)
	return p
}

// Revive starts a server that was killed.
func (p *Process) Revive() error {
	p.cmd = exec.Command(os.Args[0], serveArgument, p.dir, p.Addr, p.peerAddr)
	p.cmd.Stderr = p.tb.Output()
	if _, err := p.cmd.StdinPipe(); err != nil {
		return err
	}
	return p.cmd.Start()
}

// Signal sends the server a signal.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Kill ends the server at once.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	_ = p.cmd.Wait()
}
