package gateway

import (
	"net"
	"time"
)

// A listener accepts clientConns.
type listener struct {
	net.Listener
	patience time.Duration
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &clientConn{impatientConn: impatientConn{conn, l.patience}}, nil
}
