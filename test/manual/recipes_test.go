package spillway_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

const recipePage = "docs/recipes.md"

// The page's Go code, with a prefix on each name.

func recipeWithAccount(ctx context.Context, user, plan string) context.Context {
	return entry.NewContext(ctx, entry.Attr("user", user), entry.Attr("plan", plan))
}

func recipeRunExport(ctx context.Context, guard *spillway.Guard, user string, export func()) (left int64, err error) {
	e, err := guard.Entry(ctx, "export", entry.Attr("user", user))
	if err != nil {
		return 0, err
	}
	defer e.Exit()

	export()
	quota, _ := e.Quota()
	return quota.Remaining, nil
}

func recipeExportsLeft(guard *spillway.Guard, user string) (left int64, reset time.Duration, err error) {
	usage, err := guard.Usage("daily", "export", entry.Attr("user", user))
	return usage.Remaining, usage.Reset, err
}

func recipeTryLogin(ctx context.Context, guard *spillway.Guard, account, ip string, verify func() bool) (bool, error) {
	e, err := guard.Entry(ctx, "login", entry.Attr("account", account), entry.Attr("ip", ip))
	if err != nil {
		return false, err
	}
	defer e.Exit()

	if !verify() {
		return false, nil
	}
	e.Settle(0)
	return true, nil
}

func recipeAskVendor(ctx context.Context, guard *spillway.Guard, estimate int, send func() (tokens int, err error)) error {
	e, err := guard.Entry(ctx, "vendor", entry.Weight(estimate))
	if err != nil {
		return err
	}
	defer e.Exit()

	tokens, err := send()
	if err != nil {
		e.Fail(err) // the estimate stands: the vendor may have counted it
		return err
	}
	e.Settle(tokens)
	return nil
}

func recipeNewTrialGuard(logger *slog.Logger) *spillway.Guard {
	return spillway.New(spillway.OnBlock(func(ctx context.Context, b *entry.BlockError) {
		if b.DryRun {
			logger.InfoContext(ctx, "would block", "rule", b.Rule, "tenant", b.Key)
		}
	}))
}

func recipeTrialResult(guard *spillway.Guard) (calls int64, tenants []spillway.KeyCount) {
	for _, rule := range guard.Rules() {
		if rule.Name == "proposed" {
			return rule.WouldBlock, rule.MostBlocked
		}
	}
	return 0, nil
}

func TestRecipesCodeIsTheCodeTested(t *testing.T) {
	source, err := os.ReadFile("recipes_test.go")
	must(t, err)
	code := strings.Join(fenced(t, recipePage, "go"), "\n")
	code = regexp.MustCompile(`(?m)^func \w`).ReplaceAllStringFunc(code, func(start string) string {
		return "func recipe" + strings.ToUpper(strings.TrimPrefix(start, "func "))
	})
	if code == "" || !strings.Contains(string(source), code) {
		t.Errorf("the Go code of %s differs from its copy in this file", recipePage)
	}
}

// recipeRules returns the rule document under a heading of the page.
func recipeRules(t *testing.T, heading string) string {
	t.Helper()
	text, err := os.ReadFile(recipePage)
	must(t, err)
	match := regexp.MustCompile("(?ms)^## " + regexp.QuoteMeta(heading) + "\r?$.*?^```yaml\r?\n(.*?)^```").FindSubmatch(text)
	if match == nil {
		t.Fatalf("%s has no recipe %q", recipePage, heading)
	}
	return string(match[1])
}

// recipeCases returns a function that runs a subtest on a fake clock, with a new Guard for the recipe.
func recipeCases(t *testing.T, heading string) func(string, func(*testing.T, *rig)) {
	t.Helper()
	document := recipeRules(t, heading)
	return func(name string, test func(*testing.T, *rig)) {
		bubble(t, name, func(t *testing.T) { test(t, newRig(t, document)) })
	}
}

// recipePassed makes n calls, and returns how many passed.
func recipePassed(ctx context.Context, guard *spillway.Guard, resource string, n int, opts ...entry.Option) (passed int) {
	for range n {
		if e, err := guard.Entry(ctx, resource, opts...); err == nil {
			e.Exit()
			passed++
		}
	}
	return passed
}

func recipeBlock(t *testing.T, err error) *entry.BlockError {
	t.Helper()
	block, ok := errors.AsType[*entry.BlockError](err)
	if !ok {
		t.Fatalf("error = %v, want a block", err)
	}
	return block
}

func TestRecipePlans(t *testing.T) {
	recipeCases(t, "Plans")("each user gets the limit of their plan", func(t *testing.T, r *rig) {
		for _, step := range []struct {
			user, plan string
			want       int
		}{
			{"ann", "free", 60},
			{"ann", "pro", 600},
			{"bob", "pro", 600},
			{"cy", "Pro", 60},
			{"di", "", 60},
			{"acme", "pro", 3000},
			{"acme", "free", 60},
			{"", "free", 60},
			{"", "", 0},
		} {
			ctx := recipeWithAccount(t.Context(), step.user, step.plan)
			equal(t, fmt.Sprintf("calls of %q on %q", step.user, step.plan), recipePassed(ctx, r.Guard, "api", 3001), step.want)
		}
	})
}

func TestRecipeDailyQuota(t *testing.T) {
	document, ann := recipeRules(t, "A daily quota"), entry.Attr("user", "ann")
	lateEvening := func() { time.Sleep(23 * time.Hour) } // a bubble starts at midnight UTC

	bubble(t, "the day starts at midnight UTC", func(t *testing.T) {
		lateEvening()
		r := newRig(t, document)
		left, err := recipeRunExport(t.Context(), r.Guard, "ann", func() {})
		must(t, err)
		equal(t, "left after a call", left, 999)
		left, reset, err := recipeExportsLeft(r.Guard, "ann")
		must(t, err)
		equal(t, "left on the account page", left, 999)
		equal(t, "reset", reset, time.Hour)
		left, _, err = recipeExportsLeft(r.Guard, "bob")
		must(t, err)
		equal(t, "left for a new user", left, 1000)

		equal(t, "rest of the day", recipePassed(t.Context(), r.Guard, "export", 1000, ann), 999)
		equal(t, "retry after", r.blocks("export", ann).RetryAfter, time.Hour)
		time.Sleep(time.Hour)
		equal(t, "next day", recipePassed(t.Context(), r.Guard, "export", 1001, ann), 1000)
	})
	bubble(t, "a reload remembers and a restart forgets", func(t *testing.T) {
		r := newRig(t, document)
		recipePassed(t.Context(), r.Guard, "export", 1000, ann)
		r.load(document)
		r.blocks("export", ann)
		equal(t, "after a restart", recipePassed(t.Context(), newRig(t, document).Guard, "export", 1001, ann), 1000)
	})
	bubble(t, "without the algorithm it is any 24 hours", func(t *testing.T) {
		lateEvening()
		r := newRig(t, strings.Replace(document, "algorithm: fixed-window", "", 1))
		recipePassed(t.Context(), r.Guard, "export", 1000, ann)
		time.Sleep(23 * time.Hour)
		r.blocks("export", ann)
	})
}

func TestRecipeFailedLogins(t *testing.T) {
	run := recipeCases(t, "Failed logins")
	// checked makes n attempts, and returns how many had their password checked.
	checked := func(r *rig, account, ip string, good bool, n int) (count int) {
		for range n {
			_, _ = recipeTryLogin(r.t.Context(), r.Guard, account, ip, func() bool {
				time.Sleep(100 * time.Millisecond)
				count++
				return good
			})
		}
		return count
	}

	run("only failures count", func(t *testing.T, r *rig) {
		equal(t, "first failures", checked(r, "ann", "192.0.2.1", false, 3), 3)
		equal(t, "good logins", checked(r, "ann", "192.0.2.1", true, 50), 50)
		equal(t, "later failures", checked(r, "ann", "192.0.2.2", false, 9), 2)
		equal(t, "the owner", checked(r, "ann", "192.0.2.3", true, 1), 0)
		equal(t, "another spelling", checked(r, "Ann", "192.0.2.3", false, 9), 5)
		must(t, r.Reset("login-account", "login", entry.Attr("account", "ann")))
		equal(t, "the owner after a reset", checked(r, "ann", "192.0.2.3", true, 1), 1)
	})
	run("parallel guesses, and the end of the lockout", func(t *testing.T, r *rig) {
		equal(t, "in parallel", together(50, func() int { return checked(r, "ann", "192.0.2.1", false, 1) }), 5)
		time.Sleep(14 * time.Minute)
		equal(t, "locked out", checked(r, "ann", "192.0.2.1", false, 50), 0)
		time.Sleep(time.Minute)
		equal(t, "afterwards", checked(r, "ann", "192.0.2.1", false, 50), 5)
	})
	run("one network tries many accounts", func(t *testing.T, r *rig) {
		var tries int
		for i := range 30 {
			tries += checked(r, fmt.Sprint("user", i), fmt.Sprint("2001:db8::", i), false, 1)
		}
		equal(t, "from one /64", tries, 20)
		equal(t, "from the next", checked(r, "ann", "2001:db8:0:1::1", false, 1), 1)
	})
}

func TestRecipeVendor(t *testing.T) {
	run := recipeCases(t, "A vendor's API")
	ask := func(r *rig, estimate, used int, result error) error {
		return recipeAskVendor(r.t.Context(), r.Guard, estimate, func() (int, error) { return used, result })
	}
	used := func(r *rig, rule string) float64 {
		usage, err := r.Usage(rule, "vendor")
		must(r.t, err)
		return usage.Used
	}

	run("requests count whatever they weigh", func(t *testing.T, r *rig) {
		for range 500 {
			must(t, ask(r, 100, 0, nil))
		}
		equal(t, "rule", recipeBlock(t, ask(r, 100, 0, nil)).Rule, "vendor-requests")
	})
	run("tokens count as settled", func(t *testing.T, r *rig) {
		must(t, ask(r, 200_000, 50_000, nil))
		equal(t, "after a high estimate", used(r, "vendor-tokens"), 50_000)
		must(t, ask(r, 1000, 160_000, nil))
		equal(t, "rule", recipeBlock(t, ask(r, 1, 1, nil)).Rule, "vendor-tokens")
		equal(t, "permanent", recipeBlock(t, ask(r, 200_001, 0, nil)).Permanent, true)
	})
	run("a call waits only for a turn within reach", func(t *testing.T, r *rig) {
		must(t, ask(r, 200_000, 200_000, nil))
		start := time.Now()
		equal(t, "beyond the wait", recipeBlock(t, ask(r, 1, 1, nil)).Rule, "vendor-tokens")
		equal(t, "time to be blocked", time.Since(start), 0)

		time.Sleep(40 * time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		equal(t, "beyond the deadline", recipeBlock(t, recipeAskVendor(ctx, r.Guard, 1, nil)).Rule, "vendor-tokens")
		must(t, ask(r, 1, 1, nil))
		equal(t, "time of the turn", time.Since(start).Truncate(time.Second), time.Minute)
	})
	bubble(t, "batch work waits out the minute", func(t *testing.T) {
		r := newRig(t, strings.ReplaceAll(recipeRules(t, "A vendor's API"), "wait: 30s", "wait: 61s"))
		for range 10 {
			must(t, ask(r, 100_000, 100_000, nil))
		}
	})
	run("failures open the breaker", func(t *testing.T, r *rig) {
		for range 5 {
			equal(t, "error", ask(r, 1000, 0, errBoom), errBoom)
		}
		block := recipeBlock(t, ask(r, 1000, 0, nil))
		equal(t, "rule", block.Rule, "vendor-down")
		equal(t, "retry after", block.RetryAfter, 10*time.Second)
		equal(t, "requests", used(r, "vendor-requests"), 5)
		equal(t, "tokens", used(r, "vendor-tokens"), 5000)
		time.Sleep(10 * time.Second)
		must(t, ask(r, 1000, 1000, nil))
	})
}

func TestRecipeVIPs(t *testing.T) {
	run := recipeCases(t, "VIPs")
	vip, batch, now := entry.Attr("plan", "enterprise"), entry.Attr("client", "batch"), entry.MaxWait(0)
	// join starts a call that sends its name when it is admitted or blocked.
	join := func(r *rig, ended chan<- string, name string, opts ...entry.Option) {
		go func() {
			e, err := r.Entry(r.t.Context(), "search", opts...)
			if err != nil {
				name += " blocked"
			}
			ended <- name
			e.Exit()
		}()
		synctest.Wait()
	}

	run("two places are reserved", func(_ *testing.T, r *rig) {
		r.hold("search", 8, 10, now)
		r.hold("search", 0, 1, now, vip, entry.Priority(entry.Normal))
		r.hold("search", 2, 10, now, vip, batch)
	})
	run("the queue goes by priority", func(t *testing.T, r *rig) {
		held, ended := r.hold("search", 10, 10, vip), make(chan string, 3)
		join(r, ended, "low", batch)
		join(r, ended, "normal")
		join(r, ended, "high", vip)
		held[0].Exit()
		equal(t, "first", <-ended, "high")
		held[1].Exit()
		synctest.Wait()
		equal(t, "admitted with 8 in flight", len(ended), 0)
		held[2].Exit()
		equal(t, "second", <-ended, "normal")
		equal(t, "third", <-ended, "low")
	})
	run("a full queue drops its newest low call", func(t *testing.T, r *rig) {
		r.hold("search", 8, 8)
		ended, start := make(chan string, 51), time.Now()
		for i := range 50 {
			join(r, ended, fmt.Sprint("low ", i+1), batch)
		}
		join(r, ended, "normal")
		equal(t, "dropped", <-ended, "low 50 blocked")
		equal(t, "time to be dropped", time.Since(start), 0)
		<-ended
		equal(t, "time that the others wait", time.Since(start), 2*time.Second)
	})
}

func TestRecipeRollingOut(t *testing.T) {
	document, acme := recipeRules(t, "Rolling out a limit"), entry.Attr("tenant", "acme")

	bubble(t, "the dry run reports, then is enforced", func(t *testing.T) {
		var log strings.Builder
		guard := recipeNewTrialGuard(slog.New(slog.NewTextHandler(&log, nil)))
		defer guard.Close()
		must(t, guard.Load(parse(t, document)))

		equal(t, "calls of acme", recipePassed(t.Context(), guard, "api", 350, acme), 350)
		equal(t, "calls of a small tenant", recipePassed(t.Context(), guard, "api", 300, entry.Attr("tenant", "small")), 300)
		calls, tenants := recipeTrialResult(guard)
		equal(t, "would block", calls, 50)
		if want := []spillway.KeyCount{{Key: "acme", Blocked: 50}}; !slices.Equal(tenants, want) {
			t.Errorf("most blocked = %v, want %v", tenants, want)
		}
		equal(t, "log lines", strings.Count(log.String(), "rule=proposed tenant=acme"), 50)

		must(t, guard.Load(parse(t, strings.Replace(document, "dry_run: true", "", 1))))
		_, err := guard.Entry(t.Context(), "api", acme)
		equal(t, "rule", recipeBlock(t, err).Rule, "proposed")
	})
	bubble(t, "the current limit holds, and keys are hidden unless shown", func(t *testing.T) {
		r := newRig(t, strings.Replace(document, "show_keys: true", "", 1))
		equal(t, "calls", recipePassed(t.Context(), r.Guard, "api", 1100, acme), 1000)
		calls, tenants := recipeTrialResult(r.Guard)
		equal(t, "would block", calls, 800)
		equal(t, "tenants shown", len(tenants), 0)
	})
}
