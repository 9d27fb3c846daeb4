package spillway_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/rules"
)

func ExampleGuard_Entry() {
	guard := spillway.New()
	defer guard.Close()
	if err := guard.Load(rules.Set{Flow: []rules.Flow{{Resource: "export", Limit: rules.Concurrency(1)}}}); err != nil {
		fmt.Println(err)
		return
	}

	first, _ := guard.Entry(context.Background(), "export")
	defer first.Exit()

	_, err := guard.Entry(context.Background(), "export")
	if block, ok := errors.AsType[*entry.BlockError](err); ok {
		fmt.Println("blocked by", block.Rule)
	}
	// Output: blocked by export: concurrency 1
}

func ExampleDo() {
	guard := spillway.New()
	defer guard.Close()
	if err := guard.Load(rules.Set{Degrade: []rules.Degrade{{Resource: "suggest", SwitchedOff: true}}}); err != nil {
		fmt.Println(err)
		return
	}

	fmt.Println(spillway.Do(context.Background(), guard, "suggest",
		func(context.Context) (string, error) { return "picked for you", nil },
		func(context.Context, *entry.BlockError) (string, error) { return "best sellers", nil }))
	// Output: best sellers <nil>
}
