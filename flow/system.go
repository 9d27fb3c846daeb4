package flow

import (
	"math"
	"sync"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/flow/internal/overload"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/refusal"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/rules"
)

// NewSystemKind returns what enforces [rules.System]. A Guard calls it; programs have no need to.
func NewSystemKind(host *kind.Host) kind.Kind {
	return &system{readsMachine: host.ReadsMachine, monitor: overload.Monitor{Now: host.Now, OnError: host.OnReadingError}}
}

type system struct {
	readsMachine bool
	monitor      overload.Monitor

	mu      sync.Mutex
	checker overload.Checker
}

func (*system) Spec(rule rules.Rule) kind.Spec {
	s := rule.(*rules.System)
	return kind.Spec{
		Shape:    kind.Shape{Class: "system", Shared: true},
		Triggers: kind.Triggers{s.CPU > 0, s.Memory > 0, s.Load > 0, s.Latency > 0, s.SchedulerDelay > 0},
		Inputs:   kind.Inputs{Machine: true}, // even one on latency steers by how the service responds
	}
}

func (s *system) Check(rule rules.Rule) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.checker.Check(rule.(*rules.System))
}

func (s *system) Compile(rule rules.Rule, issuer *refusal.Issuer, _ *scope.Keys) kind.Policy {
	if !s.readsMachine {
		return kind.Stateless{}
	}
	return &systemPolicy{monitor: &s.monitor, policy: overload.NewPolicy(rule.(*rules.System), issuer)}
}

func (s *system) Close() { s.monitor.Close() }

// A systemPolicy is one version of a system rule. All its resources share one state.
type systemPolicy struct {
	monitor *overload.Monitor
	policy  *overload.Policy
	gate    *overload.Gate // the gate of the latest Bind
}

type systemState struct{ overload.Shedder }

func (*systemState) Report(*kind.Report) {}

func (*systemPolicy) Reasons() []entry.Reason { return []entry.Reason{entry.ReasonOverload} }

func (*systemPolicy) NewState(bool) kind.State { return new(systemState) }

func (p *systemPolicy) Bind(state kind.State, now time.Duration) kind.Binding {
	gate := p.monitor.Bind(p.policy, &state.(*systemState).Shedder)
	p.Retire(now) // the policy may have been bound to another state before
	p.gate = gate
	return systemBinding{gate}
}

func (p *systemPolicy) Retire(time.Duration) {
	if p.gate != nil {
		p.monitor.Forget(p.gate)
	}
}

func (p *systemPolicy) Report(r *kind.Report) {
	status := p.monitor.Status(p.gate)
	now := status.Readings
	duration := func(seconds float64) time.Duration { return time.Duration(math.Round(seconds * float64(time.Second))) }
	r.Shedding = status.Shedding
	r.Readings = kind.Readings{
		CPU: now[overload.CPU], Memory: now[overload.Memory], Load: now[overload.Load],
		Latency: duration(now[overload.Latency]), SchedulerDelay: duration(now[overload.SchedulerDelay]), Err: status.Err,
	}
}

type systemBinding struct{ gate *overload.Gate }

func (b systemBinding) Links(link chain.Link, _ string) []chain.Link {
	link.Step, link.Needs = b.gate, chain.NeedsOptions
	return []chain.Link{link}
}
