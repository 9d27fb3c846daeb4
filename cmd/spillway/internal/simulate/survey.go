package simulate

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/rulebook"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

const (
	// maxSurveyed is how many resources have rates of their own.
	maxSurveyed = 1000
	// The keys of the first rows are counted as closely as those of a rule, and the rest to about 3%.
	closeRows = 64
	roughKeys = 1 << 11
)

// A survey measures the traffic that is offered, whatever the rules make of it.
type survey struct {
	keys             []*scope.Keys
	resources        map[string][]*row // all of a resource's calls, then a row or nil for each of keys
	rows             uint64
	seconds, minutes period
}

// A row is the traffic of a resource, as a whole or key by key.
type row struct {
	id                   uint64
	calls                int64
	keys                 distinct
	perSecond, perMinute histogram
}

// add counts a call that has just arrived. The keys are the same for all calls.
func (s *survey) add(c *chain.Call, keys [][]string) {
	if s.resources == nil {
		s.resources = make(map[string][]*row)
		for _, per := range keys {
			s.keys = append(s.keys, newKeys(per, c.Env()))
		}
	}
	s.seconds.moveTo(c.Start().Truncate(time.Second))
	s.minutes.moveTo(c.Start().Truncate(time.Minute))

	rows := s.rowsOf(route.First(c.Resource()))
	s.addTo(&rows[0], 0, c.Weight())
	for i, keys := range s.keys {
		if key, complete := hashOf(keys, c); complete {
			s.addTo(&rows[i+1], key, c.Weight())
		}
	}
}

func (s *survey) rowsOf(resource string) []*row {
	if len(resource) > chain.MaxName {
		resource = resource[:chain.MaxName] + "..."
	}
	if s.resources[resource] == nil && len(s.resources) >= maxSurveyed {
		resource = rulebook.OtherResources
	}
	rows := s.resources[resource]
	if rows == nil {
		rows = make([]*row, 1+len(s.keys))
		s.resources[resource] = rows
	}
	return rows
}

func (s *survey) addTo(place **row, key uint64, weight int64) {
	if *place == nil {
		s.rows++
		*place = &row{id: s.rows, keys: distinct{most: exactKeys}}
		if s.rows > closeRows {
			(*place).keys.most = roughKeys
		}
	}
	r := *place
	r.calls++
	r.keys.add(key)
	s.seconds.add(combine(r.id, key), &r.perSecond, weight)
	s.minutes.add(combine(r.id, key), &r.perMinute, weight)
}

// report ends the survey, and returns the resources with the most calls first.
func (s *survey) report() []Resource {
	s.seconds.moveTo(chain.Never)
	s.minutes.moveTo(chain.Never)
	var list []Resource
	for _, name := range slices.Sorted(maps.Keys(s.resources)) {
		rows := s.resources[name]
		resource := Resource{Name: printable(name), Traffic: rows[0].traffic()}
		for i, r := range rows[1:] {
			if r != nil {
				resource.Keys = append(resource.Keys, KeyTraffic{
					Per: printable(strings.Join(s.keys[i].Per, ",")), Keys: min(r.keys.count(), r.calls), Estimated: r.keys.estimated(), Traffic: r.traffic(),
				})
			}
		}
		list = append(list, resource)
	}
	slices.SortStableFunc(list, func(a, b Resource) int { return cmp.Compare(b.Calls, a.Calls) })
	return list
}

func (r *row) traffic() Traffic {
	return Traffic{Calls: r.calls, PerSecond: r.perSecond.rates(), PerMinute: r.perMinute.rates()}
}
