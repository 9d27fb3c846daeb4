package gateway

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
)

const (
	// reservedFiles are for Redis, etcd, the dashboard, rule files and the listener's first spare connections.
	reservedFiles = 64
	// usualMaxConnections bounds memory where the descriptors would not.
	usualMaxConnections = 65536
)

// maxConnections returns the limit on clients' connections for a process that may open so many
// files. Each connection needs a second descriptor for its upstream, and a tenth of the
// descriptors are left for spare and idle connections. If wanted is 0, the limit is the default.
func maxConnections(wanted int, files int64) (int, error) {
	possible := max((files-min(reservedFiles, files/2))*9/20, 1)
	switch {
	case wanted == 0:
		return int(min(possible, usualMaxConnections)), nil
	case int64(wanted) > possible:
		return 0, fmt.Errorf("gateway.max_connections can be at most %d, since the process may open %d files; raise ulimit -n", possible, files)
	}
	return wanted, nil
}

// isShortage reports whether a dial has failed because the gateway's own machine has run out of something.
func isShortage(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		// The resolver keeps only the text of its cause.
		return slices.ContainsFunc(shortages, func(e syscall.Errno) bool { return strings.HasSuffix(lookup.Err, e.Error()) })
	}
	op, ok := errors.AsType[*net.OpError](err)
	if !ok || op.Op != "dial" {
		return false
	}
	errno, _ := errors.AsType[syscall.Errno](op)
	if errno == syscall.EADDRNOTAVAIL && op.Addr != nil {
		// Either no local port is free, or the address is out of reach, as ::1 is without IPv6.
		return isRoutable(op.Addr)
	}
	return slices.Contains(shortages, errno)
}

// isRoutable reports whether the machine could send to an address. It sends nothing.
func isRoutable(address net.Addr) bool {
	conn, err := net.Dial("udp", address.String())
	return err == nil && conn.Close() == nil
}
