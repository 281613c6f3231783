package service_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func TestAProvidersAdminRouteBacksAnActionOnItsRecords(t *testing.T) {
	t.Parallel()
	def := notesDefinition()
	def.AdminRoutes = []service.Route{{Method: "POST", Path: "/notes/{id}/shred", Handler: deleteNote}}
	def.Actions = []service.Action{{
		Label: "Shred", Collection: notes.Name(), Path: "/notes/{id}/shred",
		When: func(_ *service.Tx, id string) bool { return id == "old" },
	}}
	d := driveDefinition(t, def, frozen)
	d.update(func(tx *service.Tx) {
		notes.Put(tx, "old", note{Text: "a"})
		notes.Put(tx, "new", note{Text: "b"})
	})
	d.contains(d.admin(200, "GET /ui/manifest"), `"label":"Shred"`)
	d.contains(d.admin(200, "GET /ui/rows"), `"text":"b"}],"actions":[]},{"id":"old","fields":[{"path":"text","text":"a"}],"actions":[0]}]`)

	d.admin(201, `POST /faults {"drop":true}`)
	d.admin(200, "POST /notes/old/shred")
	d.equal("its error, in the provider's shape", d.admin(404, "POST /notes/old/shred"), `{"message":"no such note"}`)
	d.equal("requests counted", d.rt.Metrics().Requests, 0)
}

func TestAProviderSeesTheEffectOfItsPreset(t *testing.T) {
	t.Parallel()
	def := notesDefinition()
	def.Presets = []service.Preset{{Name: "stale", Rules: []service.Fault{{Effect: "stale_read", Count: new(1)}}}}
	def.Routes[0].Handler = func(c *service.Call) error {
		if params, hit := c.Effect("stale_read"); hit {
			return c.JSON(200, params)
		}
		return listNotes(c)
	}
	d := driveDefinition(t, def, frozen)
	d.contains(d.admin(200, "GET /faults/presets"), `"name":"stale"`)
	d.admin(201, `POST /faults/presets/stale {"params":["old"]}`)
	d.equal("two reads", []string{d.texts(), d.texts()}, []string{"old", ""})
}

func TestReadsShowWhatWasSet(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	d.admin(200, `PUT /latency {"delay":"1.5ms","operations":{"List":{"jitter":2}}}`)
	d.admin(201, `POST /state/notes {"id":"a","value":{"text":"hello"}}`)
	d.admin(201, `POST /snapshots {"name":"saved"}`)
	for line, want := range map[string]string{
		"GET /latency":       `{"delayMs":1.5,"jitterMs":0,"operations":{"List":{"delayMs":0,"jitterMs":2}}}`,
		"GET /namespaces":    `{"default":"default","namespaces":["default"]}`,
		"GET /state/notes/a": `{"collection":"notes","id":"a","seq":1,"value":{"text":"hello"}}`,
		"GET /snapshots":     `{"snapshots":[{"id":"saved","namespace":"default","records":1,"at":"2030-01-01T00:00:00Z"}]}`,
		"GET /timeline": `{"branches":{"main":"cp_00000002"},"checkpoints":[{"id":"cp_00000001","branch":"main","at":"2030-01-01T00:00:00Z","records":0},` +
			`{"id":"cp_00000002","branch":"main","parent":"cp_00000001","at":"2030-01-01T00:00:00Z","records":1}]}`,
	} {
		d.equal(line, d.admin(200, line), want)
	}
	d.equal("no latency", d.admin(200, "DELETE /latency"), `{"delayMs":0,"jitterMs":0,"operations":{}}`)
	d.admin(404, "PUT /health")
}

func TestAPassOverAllNamespacesBringsNoDeletedOneBack(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	d.add("a", "x-mockingbird-namespace", "worker")
	d.rt.Instance().OnEnd(func() { d.must(d.rt.DeleteNamespace("worker")) })
	d.equal("the reply", d.admin(200, "POST /reset?all=1"), `{"reset":["default"],"status":"ok"}`)
	d.equal("the namespaces", d.rt.Namespaces(), []string{"default"})
}
