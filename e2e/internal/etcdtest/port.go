package etcdtest

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
)

// Ports are taken from below the range that systems give to outgoing connections,
// so that none of those takes the port of a stopped member.
const firstPort, ports = 20000, 12000

var (
	portOffset = rand.IntN(ports)
	portsTried atomic.Int32
)

// freeAddr returns a loopback address that nothing listens on, and never the same twice.
func freeAddr(tb testing.TB) string {
	tb.Helper()
	var err error
	for range 100 {
		port := firstPort + (portOffset+int(portsTried.Add(1)))%ports
		var listener net.Listener
		listener, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err == nil {
			_ = listener.Close()
			return listener.Addr().String()
		}
	}
	tb.Fatalf("no free port: %v", err)
	return ""
}
