package spillhttp_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/go-chi/chi/v5"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillhttp"
	"github.com/spillway-go/spillway/rules"
)

func ExampleMiddleware() {
	guard := spillway.New()
	set, err := rules.Parse([]byte(`flow: [{resource: "GET /users/{id}", per: ip, rate: 2/min}]`))
	if err != nil {
		log.Fatal(err)
	}
	if err := guard.Load(set); err != nil {
		log.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /users/{id}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	handler := spillhttp.Middleware(guard)(mux)

	for _, path := range []string{"/users/1", "/users/2", "/users/3"} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Println(path, w.Code)
	}
	// Output:
	// /users/1 200
	// /users/2 200
	// /users/3 429
}

func ExampleMiddleware_chi() {
	guard := spillway.New()
	set, err := rules.Parse([]byte(`flow: [{resource: "GET /users/{id}", per: ip, rate: 2/min}]`))
	if err != nil {
		log.Fatal(err)
	}
	if err := guard.Load(set); err != nil {
		log.Fatal(err)
	}

	router := chi.NewRouter()
	router.Use(spillhttp.Middleware(guard)) // the rules name the routes
	router.Get("/users/{id}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })

	for _, path := range []string{"/users/1", "/users/2", "/users/3"} {
		w := httptest.NewRecorder()
		router.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Println(path, w.Code)
	}
	// Output:
	// /users/1 200
	// /users/2 200
	// /users/3 429
}
