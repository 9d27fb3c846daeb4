package gateway

import (
	"errors"
	"io"
	"net"
	"time"
)

// A socket is a TCP connection to a client or an upstream. It fails a write that its peer does not
// take in time. The server's WriteTimeout would bound a whole answer, and so cut off streams.
type socket struct {
	net.Conn
	patience time.Duration
	direct   *directIO // nil where the system has none
}

func newSocket(conn net.Conn, patience time.Duration) socket {
	return socket{Conn: conn, patience: patience, direct: newDirectIO(conn)}
}

func (s *socket) Read(p []byte) (int, error) {
	if s.direct == nil || len(p) == 0 {
		return s.Conn.Read(p)
	}
	return s.direct.read(p)
}

// Write sets a deadline only if it has to wait, which few writes do.
func (s *socket) Write(p []byte) (int, error) {
	sent := 0
	if s.direct != nil && len(p) > 0 {
		sent = s.direct.tryWrite(p)
	}
	if sent == len(p) {
		return sent, nil
	}
	_ = s.SetWriteDeadline(time.Now().Add(s.patience)) // if the connection is closed, the write says so
	n, err := s.Conn.Write(p[sent:])
	if err == nil {
		_ = s.SetWriteDeadline(time.Time{})
	}
	return sent + n, err
}

// CloseWrite lets a tunnel end one direction at a time.
func (s *socket) CloseWrite() error { return closeWrite(s.Conn) }

func closeWrite(w io.Writer) error {
	if half, ok := w.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
