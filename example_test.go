package spillway_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource/file"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/rules"
)

// Each user may send two messages an hour.
func Example() {
	guard := spillway.New()
	err := guard.Load(rules.Set{Flow: []rules.Flow{
		{Resource: "send", Per: []string{"user"}, Limit: rules.Rate(2, time.Hour)},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	send := func(ctx context.Context, user string) error {
		e, err := guard.Entry(ctx, "send", entry.Attr("user", user))
		if err != nil {
			return err
		}
		defer e.Exit()
		fmt.Println("sent for", user)
		return nil
	}
	for _, user := range []string{"alice", "alice", "alice", "bob"} {
		if err := send(context.Background(), user); errors.Is(err, entry.ErrBlocked) {
			fmt.Println("blocked", user)
		}
	}
	// Output:
	// sent for alice
	// sent for alice
	// blocked alice
	// sent for bob
}

// A call holds its permit of a concurrency limit until it exits.
func ExampleGuard_Entry() {
	guard := spillway.New()
	err := guard.Load(rules.Set{Flow: []rules.Flow{{Resource: "export", Limit: rules.Concurrency(1)}}})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	ctx := context.Background()

	first, err := guard.Entry(ctx, "export")
	fmt.Println("first:", err)

	_, err = guard.Entry(ctx, "export")
	fmt.Println("second:", err)

	first.Exit()
	third, err := guard.Entry(ctx, "export")
	fmt.Println("third:", err)
	third.Exit()
	// Output:
	// first: <nil>
	// second: spillway: "export" blocked by rule "export: concurrency 1" (concurrency)
	// third: <nil>
}

// A feature that is switched off falls back on something cheaper.
func ExampleDo() {
	guard := spillway.New()
	err := guard.Load(rules.Set{Degrade: []rules.Degrade{{Resource: "suggest", SwitchedOff: true}}})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	fmt.Println(spillway.Do(context.Background(), guard, "suggest",
		func(context.Context) (string, error) { return "picked for you", nil },
		func(context.Context, *entry.BlockError) (string, error) { return "best sellers", nil }))
	// Output: best sellers <nil>
}

// A new version of a rule keeps the permits that were used under the old version.
func ExampleGuard_Load() {
	guard := spillway.New()
	defer guard.Close()

	for _, limit := range []float64{3, 5} {
		err := guard.Load(rules.Set{Flow: []rules.Flow{{Resource: "send", Limit: rules.Rate(limit, time.Hour)}}})
		if err != nil {
			fmt.Println(err)
			return
		}
		admitted := 0
		for range 10 {
			if e, err := guard.Entry(context.Background(), "send"); err == nil {
				admitted++
				e.Exit()
			}
		}
		fmt.Printf("a limit of %v admits %d more\n", limit, admitted)
	}
	// Output:
	// a limit of 3 admits 3 more
	// a limit of 5 admits 2 more
}

// Watch returns once the rules are in force, and follows the file until Close.
func ExampleGuard_Watch() {
	guard := spillway.New()
	if err := guard.Watch(context.Background(), file.New("testdata/rules.yaml")); err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	for _, rule := range guard.Rules() {
		fmt.Println(rule.Name)
	}
	// Output:
	// checkout: qps 20
	// payments: error_ratio 50%
}

func ExampleGuard_Stats() {
	guard := spillway.New()
	defer guard.Close()

	for _, result := range []error{nil, nil, errors.New("card declined")} {
		e, err := guard.Entry(context.Background(), "checkout")
		if err != nil {
			continue
		}
		e.Fail(result)
		e.Exit()
	}
	stats := guard.Stats("checkout")
	fmt.Println(stats.Passed, "passed, of which", stats.Failed, "failed")
	// Output: 3 passed, of which 1 failed
}

// Usage tells a user how much of a quota is left, and spends none of it.
func ExampleGuard_Usage() {
	guard := spillway.New()
	err := guard.Load(rules.Set{Flow: []rules.Flow{
		{Name: "daily-quota", Resource: "search", Per: []string{"user"}, Limit: rules.Rate(100, 24*time.Hour)},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	alice := entry.Attr("user", "alice")

	if e, err := guard.Entry(context.Background(), "search", alice); err == nil {
		e.Exit()
	}
	usage, err := guard.Usage("daily-quota", "search", alice)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(usage.Remaining, "of", usage.Limit, "left")
	// Output: 99 of 100 left
}

// A breaker opens after two failures in a row, and the third call never reaches the provider.
func ExampleOnEvent() {
	guard := spillway.New(
		spillway.WithLogger(zap.NewNop()),
		spillway.OnEvent(func(e spillway.Event) {
			if e.Kind == spillway.BreakerChanged {
				fmt.Printf("%s is now %v, for %v\n", e.Resource, e.To, e.OpenFor)
			}
		}))
	err := guard.Load(rules.Set{Degrade: []rules.Degrade{
		{Resource: "payments", ConsecutiveErrors: 2, OpenFor: time.Minute},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	for range 3 {
		e, err := guard.Entry(context.Background(), "payments")
		if err != nil {
			fmt.Println("blocked")
			continue
		}
		fmt.Println("calling the provider")
		e.Fail(errors.New("connection refused"))
		e.Exit()
	}
	// Output:
	// calling the provider
	// calling the provider
	// payments is now open, for 1m0s
	// blocked
}
