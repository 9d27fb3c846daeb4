package cluster

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"
)

// sockets makes the client's connections, so that the store can end a wait on them. The
// client does not heed a context while it connects.
type sockets struct {
	lifetime context.Context // the sockets are closed when it ends
	network  string

	mu  sync.Mutex
	all map[*socket]struct{}
}

type socket struct {
	net.Conn // nil while it is being dialled
	cancel   context.CancelFunc
}

func (s *sockets) dial(ctx context.Context, addr string, dialer *net.Dialer, config *tls.Config) (net.Conn, error) {
	dial := dialer.DialContext
	if config != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext
	}
	lifetime, cancel := context.WithCancel(s.lifetime)
	defer context.AfterFunc(ctx, cancel)()
	k := &socket{cancel: cancel}
	s.mu.Lock()
	s.all[k] = struct{}{}
	s.mu.Unlock()

	conn, err := dial(lifetime, s.network, addr)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		cancel()
		delete(s.all, k)
		return nil, err
	}
	k.Conn = conn
	context.AfterFunc(lifetime, func() {
		_ = conn.Close() // the client may have done so
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.all, k)
	})
	return k, nil
}

func (k *socket) Close() error {
	defer k.cancel()
	return k.Conn.Close()
}

// interrupt fails every dial, read and write that is under way. An idle connection is
// unharmed, since the client sets a deadline for each request.
func (s *sockets) interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for k := range s.all {
		if k.Conn == nil {
			k.cancel()
		} else {
			_ = k.SetDeadline(time.Now()) // this fails only if the socket is closed
		}
	}
}
