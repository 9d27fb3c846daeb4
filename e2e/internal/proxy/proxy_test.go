package proxy_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/spillway-go/spillway/e2e/internal/proxy"
)

func startEcho(t *testing.T) *proxy.Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				_, _ = io.Copy(conn, conn)
				_ = conn.Close()
			}()
		}
	}()
	return proxy.Start(t, listener.Addr().String())
}

func dial(t *testing.T, p *proxy.Proxy) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", p.Addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// expect sends a byte, and wants an "echo", "silence" or a "hang-up".
func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	patience := 10 * time.Second
	if want == "silence" {
		patience = 100 * time.Millisecond
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, err := conn.Write([]byte{1})
	if err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	got := "echo"
	if errors.Is(err, os.ErrDeadlineExceeded) {
		got = "silence"
	} else if err != nil {
		got = "hang-up"
	}
	if got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestFaults(t *testing.T) {
	for name, tc := range map[string]struct {
		fault                  func(*proxy.Proxy)
		open, fresh, afterHeal string
	}{
		"Freeze":    {(*proxy.Proxy).Freeze, "silence", "silence", "echo"},
		"Forget":    {(*proxy.Proxy).Forget, "silence", "echo", "silence"},
		"Refuse":    {(*proxy.Proxy).Refuse, "hang-up", "hang-up", "hang-up"},
		"DropReply": {(*proxy.Proxy).DropReply, "hang-up", "echo", "hang-up"},
	} {
		t.Run(name, func(t *testing.T) {
			p := startEcho(t)
			conn := dial(t, p)
			expect(t, conn, "echo")
			tc.fault(p)
			expect(t, conn, tc.open)
			expect(t, dial(t, p), tc.fresh)
			p.Heal()
			expect(t, conn, tc.afterHeal)
			expect(t, dial(t, p), "echo")
		})
	}
}
