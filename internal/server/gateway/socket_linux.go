package gateway

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A directIO reads and writes a socket without telling Go's scheduler of each system call.
//
// Package net does tell it, and on a busy machine the scheduler then keeps moving the other
// goroutines to another thread. There is no need: these calls never block. All waiting, with its
// deadlines, is still done by package net.
type directIO struct {
	conn    syscall.RawConn
	in, out transfer
}

// A transfer holds the arguments and results of a system call, so that a call allocates nothing.
type transfer struct {
	mu    sync.Mutex
	call  func(fd uintptr) (done bool)
	buf   []byte
	n     int
	errno syscall.Errno
}

// newDirectIO returns nil for a connection that is not plain TCP.
func newDirectIO(conn net.Conn) *directIO {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	d := &directIO{conn: raw}
	d.in.call = func(fd uintptr) bool {
		d.in.syscall(unix.SYS_RECVFROM, fd, 0)
		return d.in.errno != unix.EAGAIN
	}
	d.out.call = func(fd uintptr) bool {
		d.out.syscall(unix.SYS_SENDTO, fd, unix.MSG_NOSIGNAL)
		return true
	}
	return d
}

func (t *transfer) syscall(trap, fd, flags uintptr) {
	for {
		n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(&t.buf[0])), uintptr(len(t.buf)), flags, 0, 0)
		if errno != unix.EINTR {
			t.n, t.errno = int(n), errno
			return
		}
	}
}

// read is [net.Conn.Read], for a p that is not empty.
func (d *directIO) read(p []byte) (int, error) {
	t := &d.in
	t.mu.Lock()
	defer t.mu.Unlock()
	t.buf = p
	err := d.conn.Read(t.call)
	t.buf = nil
	switch {
	case err != nil:
		return 0, err
	case t.errno != 0:
		return 0, &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("recvfrom", t.errno)}
	case t.n == 0:
		return 0, io.EOF
	}
	return t.n, nil
}

// tryWrite writes as much of p as the system takes at once. It leaves any error to the write
// of the rest.
func (d *directIO) tryWrite(p []byte) int {
	t := &d.out
	t.mu.Lock()
	defer t.mu.Unlock()
	t.buf = p
	err := d.conn.Write(t.call)
	t.buf = nil
	if err != nil || t.errno != 0 {
		return 0
	}
	return t.n
}
