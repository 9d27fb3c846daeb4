package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

func TestGateway(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("rules.yaml", []byte(`flow: [{resource: "GET /users/{id}", rate: 1/h}]`), 0o600); err != nil {
		t.Fatal(err)
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer upstream.Close()

	printed, out := io.Pipe()
	root := newRootCommand()
	root.SetArgs([]string{"gateway", "--listen", "127.0.0.1:0", "--upstream", upstream.URL, "--rules", "rules.yaml"})
	root.SetOut(out)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	status := make(chan int, 1)
	go func() {
		status <- run(ctx, root)
		out.CloseWithError(io.EOF)
	}()
	var url string
	if _, err := fmt.Fscanf(printed, "listening on %s\n", &url); err != nil {
		t.Fatal(err)
	}

	for id, want := range []int{http.StatusOK, http.StatusTooManyRequests} {
		response, err := http.Head(fmt.Sprint(url, "/users/", id))
		if err != nil {
			t.Fatal(err)
		}
		if response.StatusCode != want {
			t.Errorf("request %d: got %s, want %d", id, response.Status, want)
		}
	}
	interrupt()
	if got := <-status; got != 0 {
		t.Errorf("exit status %d", got)
	}
}
