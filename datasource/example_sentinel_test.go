package datasource_test

import (
	"context"
	"fmt"
	"log"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/datasource/file"
	"github.com/spillway-go/spillway/rules/sentinel"
)

// The file holds flow rules of Java's Sentinel:
//
//	[{"resource": "checkout", "grade": 1, "count": 20}]
func ExampleSentinel() {
	source := datasource.Sentinel(file.New("testdata/flow-rules.json"), sentinel.Java, sentinel.Flow)

	guard := spillway.New()
	if err := guard.Watch(context.Background(), source); err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	for _, rule := range guard.Rules() {
		fmt.Println(rule.Name)
	}
	// Output: checkout: qps 20
}
