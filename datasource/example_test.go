package datasource_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource"
)

// A poller is a source that fetches one document at intervals, as from a database or a
// configuration service.
type poller struct {
	fetch    func(context.Context) ([]byte, error)
	interval time.Duration
}

func (poller) Name() string { return "configuration service" }

func (p poller) Run(ctx context.Context, deliver datasource.Deliver) error {
	for {
		// The Guard skips a document that has not changed, and keeps its rules if there is an error.
		data, err := p.fetch(ctx)
		deliver(datasource.Update{Documents: []datasource.Document{{Name: "limits", Data: data}}, Err: err})

		select {
		case <-time.After(p.interval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func ExampleSource() {
	source := poller{
		interval: 10 * time.Second,
		fetch: func(context.Context) ([]byte, error) {
			return []byte("flow: [{resource: checkout, qps: 20}]"), nil
		},
	}

	guard := spillway.New()
	if err := guard.Watch(context.Background(), source); err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	for _, rule := range guard.Rules() {
		fmt.Printf("%q from %s, document %s\n", rule.Name, rule.Source, rule.Document)
	}
	// Output: "checkout: qps 20" from configuration service, document limits
}
