// Helloworld is the first Sentinel program: a resource limited to 20 calls a
// second, and a handler for the calls that are blocked.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/rules"
)

func main() {
	err := spillway.Default().Load(rules.Set{
		Flow: []rules.Flow{{Resource: "HelloWorld", Limit: rules.QPS(20)}},
	})
	if err != nil {
		log.Fatal(err)
	}

	for range 3 {
		var passed, blocked int
		for range 100 {
			e, err := spillway.Entry(context.Background(), "HelloWorld")
			if err != nil {
				blocked++ // the blocked handler
				continue
			}
			passed++ // the protected work
			e.Exit()
		}
		fmt.Printf("passed %d, blocked %d\n", passed, blocked)
		time.Sleep(time.Second)
	}
}
