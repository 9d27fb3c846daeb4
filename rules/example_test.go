package rules_test

import (
	"encoding/json"
	"fmt"
	"log"
	"time"

	"github.com/spillway-go/spillway/rules"
)

func ExampleParse() {
	set, err := rules.Parse([]byte(`
flow:
  - resource: api
    rate: 30/60s
    burst: 20
degrade:
  - resource: payments
    error_ratio: 0.5
    open_for: 30s
`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(set.Flow[0])
	fmt.Println(set.Degrade[0])
	// Output:
	// api: rate 30/min burst 20
	// payments: error_ratio 50% open_for 30s
}

func ExampleParser() {
	_, err := rules.Parser{File: "app.yaml", Key: "limits"}.Parse([]byte(`port: 8080
limits:
  flow:
    - resource: api
      qsp: 20
`))
	fmt.Println(err)
	// Output:
	// app.yaml:5:7: flow rule 1 ("api"): unknown field "qsp"; did you mean "qps"?
}

func ExampleSet() {
	set := rules.Set{Flow: []rules.Flow{
		{Resource: "login", Limit: rules.Rate(5, time.Minute)},
		{Resource: "db", Limit: rules.Concurrency(32)},
	}}
	document, err := json.Marshal(set)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", document)
	// Output:
	// {"flow":[{"resource":"login","rate":"5/min"},{"resource":"db","concurrency":32}]}
}
