package entry_test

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

// newGuard returns a Guard with the rules of a document.
func newGuard(document string) *spillway.Guard {
	set, err := rules.Parse([]byte(document))
	if err != nil {
		log.Fatal(err)
	}
	guard := spillway.New()
	if err := guard.Load(set); err != nil {
		log.Fatal(err)
	}
	return guard
}

func ExampleBlockError() {
	guard := newGuard("flow: [{name: hourly-report, resource: report, rate: 1/h}]")
	defer guard.Close()

	for range 2 {
		e, err := guard.Entry(context.Background(), "report")
		if block, ok := errors.AsType[*entry.BlockError](err); ok {
			fmt.Println("rule:", block.Rule)
			fmt.Println("reason:", block.Reason)
			fmt.Println("retry after:", block.RetryAfter.Round(time.Minute))
		}
		e.Exit() // does nothing for a blocked call
	}
	// Output:
	// rule: hourly-report
	// reason: rate
	// retry after: 1h0m0s
}

// A limit can count rows, bytes or tokens in place of calls.
func ExampleWeight() {
	guard := newGuard("flow: [{resource: import, rate: 1000/h}]")
	defer guard.Close()

	for _, rows := range []int{600, 600, 400} {
		e, err := guard.Entry(context.Background(), "import", entry.Weight(rows))
		fmt.Println(rows, "rows admitted:", err == nil)
		e.Exit()
	}
	// Output:
	// 600 rows admitted: true
	// 600 rows admitted: false
	// 400 rows admitted: true
}

// Half of this limit is reserved for calls of high priority.
func ExamplePriority() {
	guard := newGuard("flow: [{resource: db, concurrency: 2, reserve: 50%}]")
	defer guard.Close()
	ctx := context.Background()

	first, _ := guard.Entry(ctx, "db")
	defer first.Exit()

	normal, err := guard.Entry(ctx, "db")
	defer normal.Exit()
	fmt.Println("normal admitted:", err == nil)

	high, err := guard.Entry(ctx, "db", entry.Priority(entry.High))
	defer high.Exit()
	fmt.Println("high admitted:", err == nil)
	// Output:
	// normal admitted: false
	// high admitted: true
}

// The code that knows the tenant is often far from the code that calls the database.
func ExampleNewContext() {
	guard := newGuard("flow: [{resource: db, per: tenant, rate: 1/h}]")
	defer guard.Close()

	query := func(ctx context.Context) error {
		e, err := guard.Entry(ctx, "db")
		defer e.Exit()
		return err
	}
	for _, tenant := range []string{"north", "north", "south"} {
		ctx := entry.NewContext(context.Background(), entry.Attr("tenant", tenant))
		fmt.Println(tenant, "admitted:", query(ctx) == nil)
	}
	// Output:
	// north admitted: true
	// north admitted: false
	// south admitted: true
}

// A call enters with an estimate of its cost, and settles once the true cost is known.
func ExampleEntry_Settle() {
	guard := newGuard("flow: [{resource: complete, rate: 10000/h}]")
	defer guard.Close()

	e, err := guard.Entry(context.Background(), "complete", entry.Weight(4000))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer e.Exit()

	quota, _ := e.Quota()
	fmt.Println("left after the estimate:", quota.Remaining)
	e.Settle(1500)
	quota, _ = e.Quota()
	fmt.Println("left after settling:", quota.Remaining)
	// Output:
	// left after the estimate: 6000
	// left after settling: 8500
}
