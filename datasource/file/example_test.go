package file_test

import (
	"context"
	"fmt"
	"log"
	"path/filepath"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource/file"
)

// Each file of a folder is a document, and their rules hold together.
func ExampleNew() {
	guard := spillway.New()
	if err := guard.Watch(context.Background(), file.New("testdata/rules")); err != nil {
		log.Fatal(err) // the folder cannot be read, or a file in it is bad
	}
	defer guard.Close()

	for _, rule := range guard.Rules() {
		fmt.Printf("%q from %s\n", rule.Name, filepath.Base(rule.Document))
	}
	// Output:
	// "checkout: qps 20" from limits.yaml
	// "payments: error_ratio 50%" from breakers.yaml
}

// The rules are a section of the application's own configuration:
//
//	service:
//	  port: 8080
//	  limits:
//	    flow:
//	      - resource: search
//	        concurrency: 8
func ExampleWithKey() {
	guard := spillway.New()
	source := file.New("testdata/app.yaml", file.WithKey("service.limits"))
	if err := guard.Watch(context.Background(), source); err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	for _, rule := range guard.Rules() {
		fmt.Println(rule.Name)
	}
	// Output: search: concurrency 8
}
