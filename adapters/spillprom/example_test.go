package spillprom_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillprom"
	"github.com/spillway-go/spillway/rules"
)

func ExampleHandler() {
	guard := spillway.New()
	set, err := rules.Parse([]byte(`flow: [{name: checkout-rate, resource: checkout, rate: 2/min}]`))
	if err != nil {
		log.Fatal(err)
	}
	if err := guard.Load(set); err != nil {
		log.Fatal(err)
	}
	for range 3 {
		e, _ := guard.Entry(context.Background(), "checkout")
		e.Exit()
	}

	printLines(spillprom.Handler(guard), "spillway_calls_total", "spillway_rule_blocked_total")
	// Output:
	// spillway_calls_total{outcome="passed",resource="checkout"} 2
	// spillway_calls_total{outcome="blocked",resource="checkout"} 1
	// spillway_calls_total{outcome="failed",resource="checkout"} 0
	// spillway_rule_blocked_total{reason="rate",rule="checkout-rate"} 1
}

// Two Guards share a registry, and a label tells them apart.
func ExampleNewCollector() {
	registry := prometheus.NewRegistry()
	for _, name := range []string{"inbound", "outbound"} {
		guard := spillway.New()
		labeled := prometheus.WrapRegistererWith(prometheus.Labels{"guard": name}, registry)
		if err := labeled.Register(spillprom.NewCollector(guard)); err != nil {
			log.Fatal(err)
		}
		e, _ := guard.Entry(context.Background(), "search")
		defer e.Exit()
	}

	printLines(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), "spillway_in_flight_calls")
	// Output:
	// spillway_in_flight_calls{guard="inbound",resource="search"} 1
	// spillway_in_flight_calls{guard="outbound",resource="search"} 1
}

// printLines scrapes a handler and prints the series of some metrics.
func printLines(handler http.Handler, metrics ...string) {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(w.Body.String()) {
		for _, metric := range metrics {
			if strings.HasPrefix(line, metric) {
				fmt.Print(line)
			}
		}
	}
}
