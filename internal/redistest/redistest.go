// Package redistest runs real Redis servers on loopback, for tests and benchmarks.
package redistest

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"
)

const startWithin = 10 * time.Second

// A Server is a process of redis-server, or of a program that takes the same arguments.
type Server struct {
	// Addr is its host and port.
	Addr string

	dir     string
	process *exec.Cmd
	exited  chan struct{}
}

// Start runs a program on a free port, with no persistence and these further arguments,
// and returns once it accepts connections.
func Start(program string, args ...string) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	addr := listener.Addr().(*net.TCPAddr)
	dir, err := os.MkdirTemp("", "redistest-")
	if err = errors.Join(err, listener.Close()); err != nil {
		return nil, err
	}

	s := &Server{Addr: addr.String(), dir: dir, exited: make(chan struct{})}
	s.process = exec.Command(program, append([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(addr.Port), "--save", "", "--dir", dir}, args...)...)
	var output bytes.Buffer
	s.process.Stdout, s.process.Stderr = &output, &output
	if err := s.process.Start(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	go func() {
		_ = s.process.Wait() // it only ever ends by being killed, or with its output to say why
		close(s.exited)
	}()

	for deadline := time.Now().Add(startWithin); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", s.Addr); err == nil {
			return s, conn.Close()
		}
	}
	s.Stop()
	return nil, fmt.Errorf("%s did not start:\n%s", program, &output)
}

// Stop kills the server and removes its files.
func (s *Server) Stop() {
	_ = s.process.Process.Kill() // it may have ended already
	<-s.exited
	_ = os.RemoveAll(s.dir)
}
