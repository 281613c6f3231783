package service_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

func TestRoutesMatchByTheirMostLiteralPattern(t *testing.T) {
	t.Parallel()
	def := service.Definition{Name: "paths"}
	for _, path := range []string{"/{bucket}/{name...}", "/images/{name...}", "/images/{name...}/json", "/images/json", "/images/{name}/tags/{tag}"} {
		def.Routes = append(def.Routes, service.Route{ID: path, Method: "GET", Path: path, Handler: func(c *service.Call) error {
			return c.JSON(200, path+" "+c.Param("name")+c.Param("tag"))
		}})
	}
	d := driveDefinition(t, def, frozen)
	for path, want := range map[string]string{
		"/images/json": "/images/json ", "/images/a/b:1/json": "/images/{name...}/json a/b:1", "/images/json/json": "/images/{name...}/json json",
		"/images/a%2Fb": "/images/{name...} a/b", "/images/a/tags/b": "/images/{name}/tags/{tag} ab", "/__adminx/key": "/{bucket}/{name...} key",
	} {
		d.equal(path, d.want(200, servicetest.Request{Method: "GET", Path: path}).Body, `"`+want+`"`+"\n")
	}
	for _, path := range []string{"/", "/images/", "/__admin/key"} {
		d.want(404, servicetest.Request{Method: "GET", Path: path})
	}
}

func TestPrepareRewritesThePathBeforeFaultsAndTheJournal(t *testing.T) {
	t.Parallel()
	def := notesDefinition()
	def.Prepare = func(c *service.Call) error {
		if c.Path = strings.TrimPrefix(c.Path, "/v2"); c.Query().Has("down") {
			return service.ErrDrop
		}
		return nil
	}
	def.WriteError = func(c *service.Call, status int, err error) { _ = c.JSON(status, []string{err.Error()}) }
	d := driveDefinition(t, def, frozen)
	d.admin(201, `POST /faults {"path":"/notes","status":503}`)
	d.equal("the fault", d.want(503, servicetest.Request{Method: "GET", Path: "/__admin/ns/default/v2/notes"}).Body, `["Injected by Mockingbird"]`+"\n")
	d.want(0, servicetest.Request{Method: "GET", Path: "/v2/notes?down"})
	d.equal("entries for the path", len(d.rt.Requests(service.Filter{Path: "/notes", OperationID: "List"})), 2)
	d.contains(d.want(501, servicetest.Request{Method: "POST", Path: "/print"}).Body, "Print")
}

func TestANamespaceIsChosenByQueryThenHeaderThenPath(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	for _, row := range [][3]string{
		{"/__admin/ns/path/notes?namespace=query", "", "path"}, {"/__admin/ns/path/notes", "header", "header"},
		{"/__admin/ns/path/__admin/clock", "", "path"}, {"/__admin/clock?namespace=query", "header", "query"},
	} {
		reply := d.want(200, servicetest.Request{Method: "GET", Path: row[0]}.With("x-mockingbird-namespace", row[1]))
		d.equal(row[0], reply.Header.Get("x-mockingbird"), "notes@1; ns="+row[2])
	}
	for _, bad := range []string{"a b", "a/b", "..", strings.Repeat("a", 65)} {
		d.contains(d.want(400, list.With("x-mockingbird-namespace", bad)).Body, `"type":"mockingbird_admin"`)
	}
	d.add("gone", "x-mockingbird-namespace", "path")
	d.contains(d.admin(200, "DELETE /namespaces/path"), `["default","header","query"]`)
	d.equal("a deleted namespace, used again", d.texts("x-mockingbird-namespace", "path"), "")
}

func TestABadDefinitionOrOptionIsRefusedByName(t *testing.T) {
	t.Parallel()
	var d service.Definition
	var o service.Options
	for want, spoil := range map[string]func(){
		"collides with the route DELETE /notes/{id}": func() { o.AdminPrefix = "/notes/admin" },
		"collides with the route PUT /files":         func() { o.AdminPrefix = "/files/a/b/c/d" },
		"invalid admin prefix":                       func() { o.AdminPrefix = "/admin/" },
		"limit must not be negative":                 func() { o.Limits.MaxBodyBytes = -1 },
		`no preset "nonesuch"`: func() {
			o.Controls.Faults = []service.Fault{{Preset: "nonesuch"}}
		},
		"declared twice": func() { d.Routes = append(d.Routes, d.Routes[0]) },
		"admin route POST /reset": func() {
			d.AdminRoutes = []service.Route{{Method: "POST", Path: "/reset"}}
		},
		"two collections": func() { d.Collections = append(d.Collections, notes) },
		`action "Pin"`: func() {
			d.Actions = []service.Action{{Label: "Pin", Collection: "notes", Path: "/pin"}}
		},
		"no paper": func() {
			d.Init = func(*service.Tx) error { return errors.New("no paper") }
		},
	} {
		d, o = notesDefinition(), service.Options{}
		spoil()
		if _, err := service.New(d, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzAParameterIsExactlyWhatThePathHad(f *testing.F) {
	for _, seed := range []string{"a", "a/b", "a//b/", "content", "/", "%2F"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		def, got := notesDefinition(), ""
		def.Prepare = func(c *service.Call) error { c.Path = "/a/" + name + "/z"; return nil }
		def.Routes = []service.Route{{ID: "A", Method: "GET", Path: "/a/{name...}/z", Handler: func(c *service.Call) error { got = c.Param("name"); return nil }}}
		d := driveDefinition(t, def, frozen)
		d.do(list)
		d.equal("the parameter", got, name)
	})
}
