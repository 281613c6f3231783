package service

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The IDs of the admin routes that need no admin key.
const (
	routeHealth = "Health"
	routePage   = "Page"
)

// object is a JSON object, for a reply that has no Go type of its own.
type object = map[string]any

// adminHandler makes a handler of fn. It calls fn with the namespace that the
// request selected, and sends the result as JSON with this status.
func adminHandler[T any](status int, fn func(*Call, *Admin) (T, error)) Handler {
	return func(c *Call) error {
		reply, err := fn(c, c.ns.admin())
		if err != nil {
			return err
		}
		return c.JSON(status, reply)
	}
}

func replyOK[T any](fn func(*Call, *Admin) (T, error)) Handler {
	return adminHandler(http.StatusOK, fn)
}

func replyCreated[T any](fn func(*Call, *Admin) (T, error)) Handler {
	return adminHandler(http.StatusCreated, fn)
}

func statusOK(err error) (object, error) { return object{"status": "ok"}, err }

func standardRoutes() []Route {
	return slices.Concat([]Route{
		{Method: "GET", Path: "/", Summary: "List the routes and the control headers", Handler: replyOK(showIndex)},
		{Method: "GET", Path: "/health", ID: routeHealth, Summary: "Report readiness", Handler: replyOK(showHealth)},
		{Method: "POST", Path: "/reset", Summary: "Empty the namespace, or all with ?all=1", Handler: replyOK(reset)},
		{Method: "GET", Path: "/namespaces", Summary: "List the namespaces", Handler: replyOK(listNamespaces)},
		{Method: "DELETE", Path: "/namespaces/{name}", Summary: "Forget a namespace", Handler: replyOK(deleteNamespace)},
		{Method: "GET", Path: "/requests", Summary: "Read the journal", Handler: replyOK(listRequests)},
		{Method: "DELETE", Path: "/requests", Summary: "Empty the journal", Handler: replyOK(clearRequests)},
		{Method: "GET", Path: "/metrics", Summary: "Count requests, in all namespaces unless one is named", Handler: replyOK(showMetrics)},
		{Method: "DELETE", Path: "/metrics", Summary: "Zero the counts", Handler: replyOK(clearMetrics)},
	}, controlRoutes(), stateRoutes(), pageRoutes())
}

// targetNamespaces returns the namespaces that the request applies to: all of them with
// ?all=1, and otherwise only a.
func (c *Call) targetNamespaces(a *Admin) []*Admin {
	if c.wantsAll() {
		return c.rt.admins()
	}
	return []*Admin{a}
}

func (c *Call) wantsAll() bool {
	all := c.Query().Get("all")
	return all == "1" || all == "true"
}

// queryNumber reads a query parameter that must be a number from 0 up.
func (c *Call) queryNumber(name string, fallback int) (int, error) {
	text := c.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, badRequest("%s must be a whole number, not %.40q", name, text)
	}
	return n, nil
}

func showIndex(c *Call, a *Admin) (object, error) {
	var names []string
	var reference []object
	for _, r := range slices.Concat(c.rt.standardAdminRoutes, c.rt.def.AdminRoutes) {
		name := r.Method + " " + r.Path
		names, reference = append(names, name), append(reference, object{"route": name, "summary": r.Summary})
	}
	operations := []object{}
	for _, r := range c.rt.def.Routes {
		operations = append(operations, object{
			"operationId": r.ID, "route": r.Method + " " + r.Path, "summary": r.Summary, "supported": r.Handler != nil,
		})
	}
	headers := slices.Clone(controlHeaders)
	for i := range headers {
		headers[i].Header = strings.ToLower(headers[i].Header)
	}
	return object{
		"service": c.rt.def.Name, "version": c.rt.def.Version, "namespace": a.name, "adminPrefix": c.rt.options.AdminPrefix,
		"routes": names, "reference": reference, "operations": operations, "headers": headers,
	}, nil
}

func showHealth(c *Call, a *Admin) (object, error) {
	prefix := c.rt.options.AdminPrefix
	return object{
		"status": "ok", "service": c.rt.def.Name, "uptimeMs": time.Since(c.rt.started).Milliseconds(), "clock": a.Clock(),
		"namespaces": len(c.rt.Namespaces()), "adminPrefix": prefix, "adminUi": prefix + "/ui",
	}, nil
}

func reset(c *Call, a *Admin) (object, error) {
	var names []string
	for _, each := range c.targetNamespaces(a) {
		switch err := each.Reset(); {
		case err == nil:
			names = append(names, each.name)
		case each.name == a.name || !errors.Is(err, ErrEnded): // another namespace may have been deleted meanwhile
			return nil, err
		}
	}
	return object{"status": "ok", "reset": names}, nil
}

func listNamespaces(c *Call, _ *Admin) (object, error) {
	return object{"default": DefaultNamespace, "namespaces": c.rt.Namespaces()}, nil
}

func deleteNamespace(c *Call, _ *Admin) (object, error) {
	err := c.rt.DeleteNamespace(c.Param("name"))
	return object{"status": "ok", "namespaces": c.rt.Namespaces()}, err
}

func listRequests(c *Call, a *Admin) (_ object, err error) {
	query := c.Query()
	f := Filter{OperationID: query.Get("operationId"), Method: query.Get("method"), Path: query.Get("path"), FaultID: query.Get("faultId")}
	if f.Limit, err = c.queryNumber("limit", 0); err != nil {
		return nil, err
	}
	if query.Has("status") {
		f.Status = new(0)
		if *f.Status, err = c.queryNumber("status", 0); err != nil {
			return nil, err
		}
	}
	if since := query.Get("since"); since != "" {
		if f.Since, err = parseInstant(since); err != nil {
			return nil, err
		}
	}
	entries := []Entry{}
	for _, each := range c.targetNamespaces(a) {
		entries = append(entries, each.Requests(f)...)
	}
	slices.SortFunc(entries, func(x, y Entry) int { return cmp.Compare(x.Seq, y.Seq) })
	return object{"size": c.rt.options.JournalSize, "requests": f.newest(entries)}, nil
}

func clearRequests(c *Call, a *Admin) (object, error) {
	for _, each := range c.targetNamespaces(a) {
		each.ClearRequests()
	}
	return statusOK(nil)
}

// metricsNamespaces differs from targetNamespaces in its default: a request that names no
// namespace covers all of them.
func (c *Call) metricsNamespaces(a *Admin) []*Admin {
	if c.namedNamespace {
		return c.targetNamespaces(a)
	}
	return c.rt.admins()
}

func showMetrics(c *Call, a *Admin) (Metrics, error) { return sumMetrics(c.metricsNamespaces(a)), nil }

func clearMetrics(c *Call, a *Admin) (object, error) {
	for _, each := range c.metricsNamespaces(a) {
		each.ClearMetrics()
	}
	return statusOK(nil)
}
