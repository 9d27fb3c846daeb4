package admin

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
)

// A Server serves the dashboard on a listener of its own. Make one with [Listen].
type Server struct {
	addr    net.Addr
	server  *http.Server
	stopped chan struct{}
}

// Listen serves the dashboard at "/" on a TCP address, until [Server.Close]. An address
// with no host, such as ":7070", is on loopback, and port 0 is any free one.
//
// On loopback it answers only requests whose Host names this machine, and needs no token
// for looking. On any other address it does not start without [WithToken].
func Listen(addr string, guard *spillway.Guard, opts ...Option) (*Server, error) {
	s, err := listen(addr, guard, newSettings(opts))
	if err != nil {
		return nil, fmt.Errorf("admin: listen on %q: %w", addr, err)
	}
	return s, nil
}

func listen(addr string, guard *spillway.Guard, s settings) (*Server, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, errors.New("write the address as HOST:PORT or :PORT, such as :7070")
	}
	host = cmp.Or(host, "127.0.0.1")
	resolved, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}

	var handler http.Handler
	switch {
	case resolved.IP.IsLoopback():
		s.publicView = true
		handler = localOnly(host, routes(guard, s))
	case s.token == "":
		return nil, errors.New("other machines can reach this address; set a token, or listen on loopback")
	default:
		handler = routes(guard, s)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, err
	}

	errorLog, _ := zap.NewStdLogAt(s.logger, zap.WarnLevel) // fails only for an unknown level
	server := &Server{addr: listener.Addr(), stopped: make(chan struct{}), server: &http.Server{
		Handler:           protect(handler),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          errorLog,
	}}
	go func() {
		defer close(server.stopped)
		if err := server.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("dashboard stopped", zap.Error(err))
		}
	}()
	return server, nil
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.addr }

// Close closes the listener and its connections. A second Close does nothing.
func (s *Server) Close() error {
	err := s.server.Close()
	<-s.stopped
	return err
}

// localOnly refuses a foreign Host, which is how a site that has pointed its own name at
// 127.0.0.1 would arrive. Any port will do, since a tunnel changes it.
func localOnly(listenHost string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		addr, _ := netip.ParseAddr(host)
		if !addr.IsLoopback() && !strings.EqualFold(host, "localhost") && !strings.EqualFold(host, listenHost) {
			writeProblem(w, refuse(http.StatusForbidden, "the Host header names another machine; use localhost or 127.0.0.1"))
			return
		}
		next.ServeHTTP(w, r)
	})
}
