// Package spillway is flow control for Go services. Code wraps protected work
// in Entry and Exit; rules limit it and cut it off from a failing dependency;
// and the rules change while the program runs.
//
// A [Guard] holds the rules and the statistics of resources. A resource is any
// name that the program chooses.
//
//	guard := spillway.New()
//	defer guard.Close()
//	if err := guard.Watch(ctx, file.New("rules.yaml")); err != nil {
//		return err
//	}
//
//	e, err := guard.Entry(ctx, "checkout")
//	if err != nil {
//		return err // errors.Is(err, entry.ErrBlocked)
//	}
//	defer e.Exit()
//	err = charge(ctx)
//	e.Fail(err)
//
// [Do] is the same in one call, with a fallback for when it is blocked. Rules
// come from a source, through [Guard.Watch], or from Go, through [Guard.Load].
//
// Rules that say "cluster: true" count in the store given to [WithStore].
//
// A Guard's time is monotonic and starts at [New], so one made inside a
// [testing/synctest] bubble follows the bubble's clock.
package spillway
