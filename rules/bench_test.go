package rules_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/spillway-go/spillway/rules"
)

// typicalSet returns n rules, of which every fourth is a breaker.
func typicalSet(n int) (set rules.Set) {
	limits := []rules.Limit{rules.QPS(20), rules.Rate(600, time.Minute).WithBurst(50), rules.Concurrency(32)}
	for i := range n {
		resource := fmt.Sprintf("GET /api/orders/%d", i)
		if kind := i % 4; kind < len(limits) {
			set.Flow = append(set.Flow, rules.Flow{Resource: resource, Limit: limits[kind]})
		} else {
			set.Degrade = append(set.Degrade, rules.Degrade{Resource: resource, ErrorRatio: 0.5, OpenFor: 30 * time.Second})
		}
	}
	return set
}

func BenchmarkParse(b *testing.B) {
	for _, format := range formats {
		for _, n := range []int{10, 10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", format.name, n), func(b *testing.B) {
				data, err := format.marshal(typicalSet(n))
				if err != nil {
					b.Fatal(err)
				}
				b.ReportAllocs()
				for b.Loop() {
					if _, err := rules.Parse(data); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkValidate(b *testing.B) {
	set := typicalSet(10_000)
	b.ReportAllocs()
	for b.Loop() {
		if err := set.Validate(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkString(b *testing.B) {
	set := typicalSet(4)
	for name, rule := range map[string]fmt.Stringer{"flow": set.Flow[1], "degrade": set.Degrade[0]} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_ = rule.String()
			}
		})
	}
}
