package spillsentinel

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/alibaba/sentinel-golang/core/hotspot"
	sentinelsource "github.com/alibaba/sentinel-golang/ext/datasource"

	"github.com/spillway-go/spillway/rules"
	"github.com/spillway-go/spillway/rules/sentinel"
)

// An encoder writes typed rules as the JSON that Sentinel would have read them from, so
// that what they mean is worked out in one place.
type encoder struct {
	documents []sentinel.Document
	faults    []rules.Fault
}

// encode adds a document with the rules of one field of [Rules].
func encode[R any](e *encoder, name string, kind sentinel.Kind, list []*R, marshal func(*R) ([]byte, error)) {
	data := []byte("[")
	for i, rule := range list {
		text, err := encodeRule(rule, marshal)
		if err != nil {
			e.faults = append(e.faults, faultAt(name, i, "", err.Error()))
		}
		data = append(append(data, text...), ',') // the reader allows a last comma
	}
	e.documents = append(e.documents, sentinel.Document{Name: name, Data: append(data, ']'), Dialect: sentinel.Go, Kind: kind})
}

func encodeRule[R any](rule *R, marshal func(*R) ([]byte, error)) ([]byte, error) {
	if rule == nil {
		return nil, errors.New("is nil")
	}
	text, err := marshal(rule)
	if bytes.Contains(text, []byte(`\ufffd`)) { // what Marshal puts in place of such bytes
		return nil, errors.New("has text that is not UTF-8, which a rule cannot hold")
	}
	return text, err
}

func faultAt(list string, index int, field, message string) rules.Fault {
	return rules.Fault{Position: rules.Position{File: list}, Rule: fmt.Sprint("rule ", index+1), Field: field, Message: message}
}

func encodePlain[R any](rule *R) ([]byte, error) { return json.Marshal(rule) }

// encodeHotspot leaves out ParamKey, which Sentinel's JSON does not have. It spells the
// exceptions as the arguments will be spelled, since the JSON knows only a few types.
func encodeHotspot(r *hotspot.Rule) ([]byte, error) {
	if r.ParamKey != "" && r.ParamIndex > 0 {
		return nil, errors.New("has both a ParamKey and a ParamIndex above 0, so Sentinel drops it; remove one of them")
	}
	limits := make(map[string]int64, len(r.SpecificItems))
	for value, limit := range r.SpecificItems {
		text := spell(value)
		if other, ok := limits[text]; ok && other != limit {
			return nil, errors.New("has SpecificItems that are spelled alike but have different limits, and attributes are text; keep one of them")
		}
		limits[text] = limit
	}
	rule := sentinelsource.HotspotRule{
		ID: r.ID, Resource: r.Resource, MetricType: r.MetricType, ControlBehavior: r.ControlBehavior, ParamIndex: r.ParamIndex,
		Threshold: r.Threshold, MaxQueueingTimeMs: r.MaxQueueingTimeMs, BurstCount: r.BurstCount,
		DurationInSec: r.DurationInSec, ParamsMaxCapacity: r.ParamsMaxCapacity,
	}
	for _, text := range slices.Sorted(maps.Keys(limits)) {
		rule.SpecificItems = append(rule.SpecificItems, sentinelsource.SpecificValue{ValKind: sentinelsource.KindString, ValStr: text, Threshold: limits[text]})
	}
	return json.Marshal(rule)
}
