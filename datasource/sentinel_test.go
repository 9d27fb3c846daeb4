package datasource_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/datasource/file"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/rules/sentinel"
)

// A dashboard is a source that delivers what a test publishes, before publish returns.
type dashboard struct {
	first   map[string]string
	deliver datasource.Deliver
}

func (d *dashboard) Name() string { return "dashboard" }

func (d *dashboard) Run(ctx context.Context, deliver datasource.Deliver) error {
	d.deliver = deliver
	_ = d.publish(d.first) // Watch returns the error
	<-ctx.Done()
	return nil
}

// publish takes the content "unreadable" for a document that cannot be read.
func (d *dashboard) publish(documents map[string]string) error {
	var u datasource.Update
	for _, name := range slices.Sorted(maps.Keys(documents)) {
		document := datasource.Document{Name: name, Data: []byte(documents[name])}
		if documents[name] == "unreadable" {
			document.Data, document.Err = nil, os.ErrPermission
		}
		u.Documents = append(u.Documents, document)
	}
	return errors.Join(slices.Collect(maps.Values(d.deliver(u)))...)
}

func watch(t *testing.T, source datasource.Source) (*spillway.Guard, *observer.ObservedLogs) {
	t.Helper()
	core, logs := observer.New(zap.WarnLevel)
	guard := rig.NewGuard(t, "", spillway.WithLogger(zap.New(core)))
	if err := guard.Watch(t.Context(), source); err != nil {
		t.Fatal(err)
	}
	return guard, logs
}

func checkInForce(t *testing.T, guard *spillway.Guard, want string) {
	t.Helper()
	var all []string
	for _, r := range guard.Rules() {
		r.Flow.ShowKeys = true
		all = append(all, strings.Replace(r.Flow.String(), " show_keys", "", 1))
	}
	if got := strings.Join(all, "; "); got != want {
		t.Errorf("in force: %s\nwant: %s", got, want)
	}
}

func TestOnlyAnEmptyListClearsSentinelsRules(t *testing.T) {
	d := &dashboard{first: map[string]string{"flow": `[{"resource": "a", "threshold": 5}]`}}
	guard, _ := watch(t, datasource.Sentinel(d, sentinel.Go, sentinel.Flow))
	for _, bad := range []string{"", " \n", "null", "unreadable", `[{"resource": "a"`, `[{"resource": "a", "count": 9}]`, "flow: []"} {
		if d.publish(map[string]string{"flow": bad}) == nil {
			t.Errorf("%q was not refused", bad)
		}
		checkInForce(t, guard, "a: qps 5")
	}
	for _, step := range [][2]string{{`[{"resource": "a", "threshold": 9}]`, "a: qps 9"}, {"[]", ""}} {
		if err := d.publish(map[string]string{"flow": step[0]}); err != nil {
			t.Error(err)
		}
		checkInForce(t, guard, step[1])
	}
}

func TestSentinelsNotesReachTheOperatorOnce(t *testing.T) {
	d := &dashboard{first: map[string]string{"flow": `[{"resource": "a", "count": 2.5}]`}}
	guard, logs := watch(t, datasource.Sentinel(d, sentinel.Java, sentinel.Flow))
	_ = d.publish(map[string]string{"flow": `[{"resource": "a", "count": 3.5}]`})
	checkInForce(t, guard, "a: qps 3")
	_ = d.publish(map[string]string{"flow": ""})

	const want = `flow:1:29: rule 1 ("a"): count: is rounded down, as Sentinel admits only whole calls`
	if notes := guard.Sources()[0].Documents[0].Notes; notes != want {
		t.Errorf("the status has the notes %q", notes)
	}
	lines := logs.FilterMessage(string(spillway.RulesApproximated))
	if lines.Len() != 1 || lines.FilterField(zap.Strings("notes", []string{want})).Len() != 1 {
		t.Errorf("logged %v", lines.All())
	}
}

func TestGatewayRulesFollowTheirAPIGroups(t *testing.T) {
	with := func(groups string) map[string]string {
		return map[string]string{"gateway": `[{"resource": "g", "resourceMode": 1, "count": 5}]`, "groups": groups}
	}
	group := func(path string) string { return `[{"apiName": "g", "predicateItems": [{"pattern": "` + path + `"}]}]` }
	d := &dashboard{first: with(group("/a"))}
	guard, _ := watch(t, datasource.Sentinel(d, "", ""))
	const limited = `*: qps 5 shared when direction="inbound",path=`
	checkInForce(t, guard, limited+`"/a"`)

	for _, groups := range []string{group("/b"), "", "unreadable", "["} {
		_ = d.publish(with(groups))
		checkInForce(t, guard, limited+`"/b"`)
	}
	_ = d.publish(with("[]"))
	checkInForce(t, guard, "g: qps 5")
}

func TestPublishingGivesNoFreshAllowance(t *testing.T) {
	const groups = `[{apiName: 'g', predicateItems: [{pattern: '/a'}]}, {apiName: 'h', predicateItems: [{pattern: '/b'}]}]`
	for name, versions := range map[string][]string{
		"a caller is named": {
			`[{resource: 'a', limitApp: 'other', count: 2}]`,
			`[{resource: 'a', limitApp: 'y', count: 9}, {resource: 'a', limitApp: 'other', count: 3}, {resource: 'a', count: 99}]`,
		},
		"an exception is added": {
			`[{resource: 'a', paramIdx: 0, count: 2}]`,
			`[{resource: 'a', paramIdx: 0, count: 2, paramFlowItemList: [{object: 'x', count: 3}]}]`,
		},
		"groups swap their order of limit": {
			`[{resource: 'g', resourceMode: 1, count: 2}, {resource: 'h', resourceMode: 1, count: 3}]`,
			`[{resource: 'h', resourceMode: 1, count: 2}, {resource: 'g', resourceMode: 1, count: 3}]`,
		},
		"a fixed window is shut and opened": {
			`[{resource: 'a', threshold: 2, statIntervalInMs: 60000}]`,
			`[{resource: 'a', threshold: 0, statIntervalInMs: 60000}]`,
			`[{resource: 'a', threshold: 3, statIntervalInMs: 60000}]`,
		},
		"a bucket is shut and opened": {
			`[{resource: 'a', paramIdx: 0, count: 1, burstCount: 1}]`,
			`[{resource: 'a', paramIdx: 0, count: 0, burstCount: 1}]`,
			`[{resource: 'a', paramIdx: 0, count: 2, burstCount: 1}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := &dashboard{first: map[string]string{"groups": groups}}
				guard, _ := watch(t, datasource.Sentinel(d, "", ""))
				ctx := entry.NewContext(t.Context(), entry.Inbound(), entry.Attr("origin", "x"), entry.Attr("arg.0", "x"), entry.Attr("path", "/a"))
				admitted := 0
				for _, version := range versions {
					if err := d.publish(map[string]string{"groups": groups, "rules": version}); err != nil {
						t.Fatal(err)
					}
					for range 10 {
						if e, err := guard.Entry(ctx, "a"); err == nil {
							e.Exit()
							admitted++
						}
					}
				}
				if admitted != 3 {
					t.Errorf("admitted %d calls under a limit that went from 2 to 3", admitted)
				}
			})
		})
	}
}

func TestSentinelsFileCanBeEdited(t *testing.T) {
	path := filepath.Join(t.TempDir(), "flow.json")
	if err := os.WriteFile(path, []byte(`[{"resource": "a", "threshold": 5}]`+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	source := datasource.Sentinel(file.New(path), sentinel.Go, sentinel.Flow)
	guard, _ := watch(t, source)
	checkInForce(t, guard, "a: qps 5")

	draft, err := guard.Edit(t.Context(), source.Name(), path)
	if err != nil {
		t.Fatal(err)
	}
	if err := draft.Check([]byte(`[{"resource": "a", "threshold": 6}]`)); err != nil {
		t.Error(err)
	}
	if err := draft.Check([]byte(`[{"resource": "a", "threshold": -6}]`)); err == nil {
		t.Error("a negative threshold passed the check")
	}
}
