package spillgin_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/gin-gonic/gin"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillgin"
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

	router := gin.New()
	router.Use(gin.Recovery(), spillgin.Middleware(guard))
	router.GET("/users/:id", func(c *gin.Context) { c.String(http.StatusOK, "hello") })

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
