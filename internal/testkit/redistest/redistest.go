// Package redistest runs real Redis servers on loopback, for tests and benchmarks.
package redistest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

const startWithin = 10 * time.Second

// A Server is a process of redis-server, or of a program that takes the same arguments.
type Server struct {
	// Addr is its host and port, and Port the port alone.
	Addr, Port string

	dir     string
	command []string
	process *os.Process
	exited  chan struct{}
}

// Program returns the server to run: $REDIS_SERVER, or else redis-server.
func Program() string { return cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server") }

// FreePort returns a port on loopback that nothing listens on.
func FreePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// Start runs a program on a free port, with no persistence and these further arguments,
// and returns once it accepts connections.
func Start(program string, args ...string) (*Server, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "redistest-")
	if err != nil {
		return nil, err
	}
	config := filepath.Join(dir, "server.conf") // a Sentinel needs one to keep its state in
	if err := os.WriteFile(config, nil, 0o600); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}

	s := &Server{Addr: net.JoinHostPort("127.0.0.1", port), Port: port, dir: dir}
	s.command = append([]string{program, config, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", dir}, args...)
	if err := s.Revive(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s, nil
}

// Revive starts a server that was killed, at the same address and with no data.
func (s *Server) Revive() error {
	process, exited := exec.Command(s.command[0], s.command[1:]...), make(chan struct{})
	var output bytes.Buffer
	process.Stdout, process.Stderr = &output, &output
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process.Process, exited
	go func() {
		_ = process.Wait() // it only ever ends by being killed, or with its output to say why
		close(exited)
	}()

	for deadline := time.Now().Add(startWithin); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", s.Addr); err == nil {
			return conn.Close()
		}
	}
	s.Kill()
	return fmt.Errorf("%s did not start:\n%s", s.command[0], &output)
}

// Signal sends the server a signal.
func (s *Server) Signal(signal os.Signal) error { return s.process.Signal(signal) }

// Kill ends the server at once.
func (s *Server) Kill() {
	_ = s.process.Kill() // it may have ended already
	<-s.exited
}

// Stop kills the server and removes its files.
func (s *Server) Stop() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
}
