// Fallback serves a cached price while a breaker keeps calls away from a
// failing dependency.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/rules"
)

func main() {
	guard := spillway.New()
	defer guard.Close()
	err := guard.Load(rules.Set{
		Degrade: []rules.Degrade{{Resource: "pricing", ConsecutiveErrors: 2, OpenFor: time.Second}},
	})
	if err != nil {
		log.Print(err)
		return
	}

	backAt := time.Now().Add(time.Second)
	quote := func(context.Context) (string, error) {
		if time.Now().Before(backAt) {
			return "", errors.New("pricing is down")
		}
		return "$12 (live)", nil
	}
	cached := func(context.Context, *entry.BlockError) (string, error) {
		return "$10 (cached)", nil
	}

	for range 5 {
		price, err := spillway.Do(context.Background(), guard, "pricing", quote, cached)
		if err != nil {
			fmt.Println("error:", err)
		} else {
			fmt.Println("price:", price)
		}
		time.Sleep(400 * time.Millisecond)
	}
}
