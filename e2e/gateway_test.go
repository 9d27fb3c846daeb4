//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/spillway-go/spillway/e2e/internal/etcdtest"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func TestGatewaysShareAQuotaFollowEtcdAndDrain(t *testing.T) {
	program, member, redis := build(t, "./cmd/spillway"), etcdtest.Start(t), startRedis(t)
	client := etcdtest.Client(t, member.Addr())
	const quota = `{name: quota, resource: "GET /search", per: query.user, rate: 50/day, cluster: true}`
	commit(t, client, clientv3.OpPut("/rules/a", "flow: ["+quota+"]"))

	arrived, release := make(chan struct{}), make(chan struct{})
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(arrived)
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
	}))
	t.Cleanup(upstream.Close)

	var gateway *exec.Cmd
	urls := make([]string, 2)
	for i := range urls {
		cmd := exec.CommandContext(t.Context(), program, "gateway", "--listen=127.0.0.1:0", "--upstream", upstream.URL,
			"--etcd-endpoints", member.Addr(), "--etcd-prefix=/rules", "--redis-url=redis://"+redis.Addr, "--redis-timeout", patience.String())
		cmd.Stderr = t.Output()
		stdout, err := cmd.StdoutPipe()
		check.Must(t, err)
		check.Must(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // it has ended or been killed
		_, err = fmt.Fscanf(stdout, "listening on %s\n", &urls[i])
		check.Must(t, err)
		gateway = cmd
	}
	if passed := search(t, urls); passed != 50 {
		t.Fatalf("%d calls passed under a quota of 50", passed)
	}

	answers := func(url string, want int) error {
		if status, body, err := fetch(url); status != want {
			return errors.Join(fmt.Errorf("%s: want %d, got %d %q", url, want, status, body), err)
		}
		return nil
	}
	commit(t, client, clientv3.OpPut("/rules/b", `flow: [{resource: "GET /users/{id}", qps: 0}]`))
	for _, url := range urls {
		check.Eventually(t, patience, func() error { return answers(url+"/users/7", http.StatusTooManyRequests) })
	}

	slow := make(chan error, 1)
	go func() { slow <- answers(urls[1]+"/slow", http.StatusOK) }()
	select {
	case <-arrived:
	case err := <-slow:
		t.Fatalf("the upstream got no request: %v", err)
	}
	check.Must(t, gateway.Process.Signal(syscall.SIGTERM))
	check.Eventually(t, patience, func() error {
		conn, err := net.Dial("tcp", strings.TrimPrefix(urls[1], "http://"))
		if err == nil {
			check.Must(t, conn.Close())
		}
		return mentions(err, "refused")
	})
	close(release)
	check.Must(t, <-slow)
	check.Must(t, gateway.Wait())
}
