package spillway

// Route returns the resource of an HTTP request where there is no router to ask. The routes
// are then the resources that the rules name, such as "GET /users/{id}", "GET /api/*" and
// "* /admin/*". They are matched against the decoded path once it is cleaned, the most
// specific first. A request that matches none is "unmatched", so no path becomes a resource.
func (g *Guard) Route(method, path string) string { return g.book.Routes().Find(method, path) }
