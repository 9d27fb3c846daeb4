package spillgrpc_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillgrpc"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

type idKey struct{}

// idOf returns the x-id that a call was made with, on either side.
func idOf(ctx context.Context) string {
	if id, ok := ctx.Value(idKey{}).(string); ok {
		return id
	}
	return metadata.ValueFromIncomingContext(ctx, "x-id")[0]
}

// An idSlot checks that a call's attributes are its own, up to its Exit.
type idSlot struct{ t *testing.T }

func (s idSlot) Enter(c *entry.Call) (entry.Ticket, *entry.BlockError) {
	check.Equal(s.t, "the id at Enter", c.Attr("header.x-id"), idOf(c.Context()))
	return 0, nil
}

func (s idSlot) Exit(c *entry.Call, _ entry.Ticket, _ entry.Outcome) {
	check.Equal(s.t, "the id at Exit", c.Attr("header.x-id"), idOf(c.Context()))
	check.Equal(s.t, "the option's id at Exit", c.Attr("id"), idOf(c.Context()))
}

func TestNothingOfOneCallReachesAnother(t *testing.T) {
	const callers, callsEach = 8, 50
	eachSide(t, func(t *testing.T, guard side) {
		eachMethod(t, func(t *testing.T, method string) {
			// The program keeps what it is handed, and looks at it again after all calls.
			var late sync.WaitGroup
			over := make(chan struct{})
			keep := func(ctx context.Context, request spillgrpc.Request) string {
				id, message := idOf(ctx), fmt.Sprint(request.Message)
				late.Go(func() {
					<-over
					check.Equal(t, "the kept context's id", idOf(ctx), id)
					check.Equal(t, "the kept message", fmt.Sprint(request.Message), message)
				})
				return id
			}
			g := spillway.New(spillway.WithSlot(idSlot{t}))
			r := guard(setup{}, g, spillgrpc.WithAttr("id", keep)).start(t)

			var calls sync.WaitGroup
			for caller := range callers {
				calls.Go(func() {
					for n := range callsEach {
						id, code := fmt.Sprint(caller, "-", n), []codes.Code{codes.OK, codes.Internal}[n%2]
						ctx := metadata.AppendToOutgoingContext(context.WithValue(t.Context(), idKey{}, id), "x-id", id)
						check.Equal(t, "code", status.Code(r.call(ctx, method, code)), code)
					}
				})
			}
			calls.Wait()
			close(over)
			late.Wait()
			settles(t, g, method, counts{passed: callers * callsEach, failed: callers * callsEach / 2})
		})
	})
}
