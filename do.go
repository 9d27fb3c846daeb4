package spillway

import (
	"context"
	"errors"

	"github.com/spillway-go/spillway/entry"
)

var errNoReturn = errors.New("spillway: the work did not return")

// Do runs work as a call to a resource, and returns its result. An error from
// work goes to [entry.Entry.Fail]; a panic counts as a failure and goes on.
//
// If the call is blocked, Do returns the result of fallback instead, or the
// [*entry.BlockError] if fallback is nil. The fallback never runs for an error
// of work, even one that is a block of some inner call.
func Do[T any](
	ctx context.Context, g *Guard, resource string,
	work func(context.Context) (T, error),
	fallback func(context.Context, *entry.BlockError) (T, error),
	opts ...entry.Option,
) (result T, err error) {
	e, err := g.Entry(ctx, resource, opts...)
	if err != nil {
		if block, ok := errors.AsType[*entry.BlockError](err); ok && fallback != nil {
			return fallback(ctx, block)
		}
		return result, err
	}

	err = errNoReturn // stays if work panics or ends its goroutine
	defer func() {
		e.Fail(err)
		e.Exit()
	}()
	return work(ctx)
}
