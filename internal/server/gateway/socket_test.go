package gateway

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

// socketPair returns a socket and its peer.
func socketPair(t *testing.T, patience time.Duration) (*socket, *peer) {
	t.Helper()
	upstreams, accept := scripted(t)
	conn, err := net.Dial("tcp", upstreams[0].Host)
	check.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return new(newSocket(conn, patience)), accept()
}

func TestSocketWritesMoreThanTheSystemTakesAtOnce(t *testing.T) {
	s, other := socketPair(t, patience)
	text := strings.Repeat("0123456", 3<<20)
	written := make(chan int, 1)
	go func() {
		n, _ := s.Write([]byte(text))
		_ = s.CloseWrite()
		written <- n
	}()
	check.Same(t, "it arrives whole", rest(t, other) == text, true)
	check.Same(t, "bytes written", receive(t, written), len(text))
}

func TestSocketTellsHowAReadEnded(t *testing.T) {
	read := func(end func(*socket, *net.TCPConn) error) error {
		s, other := socketPair(t, patience)
		check.Must(t, end(s, other.Conn.(*net.TCPConn)))
		_, err := s.Read(make([]byte, 1))
		return err
	}
	err := read(func(_ *socket, other *net.TCPConn) error { return other.Close() })
	check.Same(t, "a close is the end", errors.Is(err, io.EOF), true)
	err = read(func(_ *socket, other *net.TCPConn) error { return errors.Join(other.SetLinger(0), other.Close()) })
	check.Same(t, "a reset is an error", err != nil && !errors.Is(err, io.EOF), true)
	err = read(func(s *socket, _ *net.TCPConn) error { return s.SetReadDeadline(time.Now().Add(brief)) })
	check.Same(t, "a deadline is a time-out", isTimeout(err), true)
	err = read(func(s *socket, _ *net.TCPConn) error { return s.Close() })
	check.Same(t, "its own close is known", errors.Is(err, net.ErrClosed), true)
}
