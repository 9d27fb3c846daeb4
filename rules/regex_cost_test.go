package rules_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/rules"
)

func TestRegularExpressionsAreBoundedTogether(t *testing.T) {
	const tooCostly = "regular expressions past 10,000,000 characters"
	longest := rules.Access{Resource: "a", Deny: rules.Match{"user": {"regex:" + strings.Repeat("[a-z]{1000}", 10)}}}
	set := rules.Set{Access: slices.Repeat([]rules.Access{longest}, 1000)}
	data, err := json.Marshal(set)
	if err != nil {
		t.Fatal(err)
	}
	rig.Parse(t, string(data))

	set.Access = append(set.Access, longest, longest)
	checkOneFault(t, set.Validate(), tooCostly)
	_, err = rules.Parse([]byte(strings.Replace(string(data), `"a"`, `"regex:a"`, 1)))
	checkOneFault(t, err, tooCostly)

	// A class counts for its ranges.
	set.Access = append(set.Access[:999], rules.Access{Resource: "regex:" + strings.Repeat(`\pL`, 20), Deny: rules.Match{"user": {"a"}}})
	checkOneFault(t, set.Validate(), tooCostly)
}
