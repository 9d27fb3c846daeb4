package admin_test

import (
	"log"
	"net/http"
	"os"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/admin"
)

func ExampleHandler() {
	guard := spillway.New()
	defer guard.Close()

	mux := http.NewServeMux()
	mux.Handle("/debug/spillway/", admin.Handler(guard, admin.WithToken(os.Getenv("ADMIN_TOKEN"))))
}

func ExampleListen() {
	guard := spillway.New()
	defer guard.Close()

	server, err := admin.Listen(":7070", guard)
	if err != nil {
		log.Print(err)
		return
	}
	defer server.Close() //nolint:errcheck // The program ends.
	log.Printf("the dashboard is at %s", server.URL())
}
