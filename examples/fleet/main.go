// Fleet is a service of which several copies take their rules from etcd, and share
// each user's quota through Redis. Its README has the commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/config"
	"github.com/spillway-go/spillway/entry"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	flags := pflag.NewFlagSet("fleet", pflag.ExitOnError)
	address := flags.String("listen", "127.0.0.1:8081", "the `ADDRESS` to serve on")
	flags.AddFlagSet(config.Flags())
	if err := flags.Parse(args); err != nil {
		return err
	}

	guard, err := config.Open(ctx, flags)
	if err != nil {
		return err
	}
	defer guard.Close()

	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "serving http://%s\n", listener.Addr())
	server := &http.Server{Handler: routes(guard.Guard), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func routes(guard *spillway.Guard) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /search", func(w http.ResponseWriter, r *http.Request) {
		e, err := guard.Entry(r.Context(), "search", entry.Attr("user", r.FormValue("user")))
		if err != nil {
			http.Error(w, err.Error(), http.StatusTooManyRequests)
			return
		}
		defer e.Exit()
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /rules", func(w http.ResponseWriter, _ *http.Request) {
		for _, rule := range guard.Rules() {
			if rule.Flow != nil {
				fmt.Fprintln(w, rule.Flow)
			}
		}
	})
	return mux
}
