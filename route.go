package spillway

// Route returns the resource of an HTTP request where there is no router to ask, for
// [Guard.Entry]. The routes are then the resources that the rules name, such as
// "GET /users/{id}", "/login" and "GET /api/*", and the most specific one counts. A request that
// matches none is "unmatched", so no path becomes a resource.
//
// Give the path as the client sent it, without the query. Servers differ in what they make of
// /users/ME or /users/me;x, so such a request gets each route that it could be for, as in
// "GET /users/me | GET /users/{id}". A call to that resource meets the rules of both.
func (g *Guard) Route(method, path string) string { return g.book.Routes().Find(method, path) }
