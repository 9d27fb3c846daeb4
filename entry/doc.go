// Package entry has the types of one call through a Guard.
//
// Before a call, each [Option] describes it to the rules: [Attr] says who is calling, [Weight] how
// much the call costs, [Priority] how much it matters, and [MaxWait] how long it may wait.
// [NewContext] gives attributes and a priority to all the calls under a context.
//
// An admitted call gets an [Entry]. The caller must end the call with [Entry.Exit], and reports
// any error with [Entry.Fail], so that circuit breakers can count it:
//
//	e, err := guard.Entry(ctx, "search", entry.Attr("user", id))
//	if err != nil {
//		return err
//	}
//	defer e.Exit()
//	err = search(ctx)
//	e.Fail(err)
//
// A blocked call gets a [*BlockError], which says why it was blocked and when to try again.
//
// To add a check of your own to every call, implement [Slot].
//
// [Entry], [Call], [Option] and [Level] are declared in terms of the Guard's internal types, so that
// a call needs no conversion or allocation. A program uses them only through this package.
package entry
