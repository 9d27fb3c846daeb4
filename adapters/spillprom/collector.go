// Package spillprom shows a Guard to Prometheus.
//
// Serve [Handler] at /metrics, or add a [Collector] to a registry that the program has already.
// Both read the Guard when they are scraped, so calls pay nothing for them. The metrics are
// listed in docs/metrics.md, and alerts.yaml in this folder has alert rules to start from.
package spillprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/internal/measure"
)

// A Collector is a [prometheus.Collector] of one Guard's metrics. To put several in one
// registry, give each a label with [prometheus.WrapRegistererWith].
type Collector struct {
	guard *spillway.Guard
	descs map[*measure.Metric]*prometheus.Desc
}

// NewCollector returns a collector of guard's metrics.
func NewCollector(guard *spillway.Guard) *Collector {
	c := &Collector{guard, make(map[*measure.Metric]*prometheus.Desc)}
	for _, m := range measure.All {
		c.descs[m] = prometheus.NewDesc(m.Name, m.Help, m.Labels, nil)
	}
	return c
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(ch chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		ch <- desc
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(ch chan<- prometheus.Metric) {
	labels := make(labeler)
	measure.Read(c.guard, func(p measure.Point) { ch <- new(labels.series(p, c.descs[p.Metric])) })
}
