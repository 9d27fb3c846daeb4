package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
)

// The flags turn spillway.yaml into settings that need no server.
func TestOneCopyWithNoServers(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	printed, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		err := run(ctx, []string{
			"--listen=127.0.0.1:0", "--rules=rules.yaml", "--etcd-endpoints=", "--etcd-prefix=", "--redis-url=", "--redis-in-process",
		}, out)
		out.CloseWithError(err)
		ended <- err
	}()
	var url string
	if _, err := fmt.Fscanf(printed, "serving %s\n", &url); err != nil {
		t.Fatal(err)
	}

	var got []int
	for _, user := range append(slices.Repeat([]string{"ann"}, 6), "bob") {
		response, err := http.Get(url + "/search?user=" + user)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		got = append(got, response.StatusCode)
	}
	if want := []int{200, 200, 200, 200, 200, 429, 200}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
