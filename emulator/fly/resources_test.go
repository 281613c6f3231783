package fly_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAppsAreUniqueAndTakeTheirResourcesWithThem(t *testing.T) {
	c := newClient(t)
	c.want(http.StatusConflict, "POST", "/v1/apps", `{"app_name":"shop","org_slug":"other"}`)
	const retried = `{"name":"shop-2","org_slug":"other","idempotency_key":"k"}`
	c.equal("a retried create", c.want(http.StatusCreated, "POST", "/v1/apps", retried).Body, c.want(http.StatusCreated, "POST", "/v1/apps", retried).Body)
	c.equal("acme's apps", decode[map[string]any](c, c.ok("GET", "/v1/apps?org_slug=acme", ""))["total_apps"], 1.0)

	m := c.create(nginx)
	c.want(http.StatusNotFound, "GET", "/v1/apps/shop-2/machines/"+m.ID, "")
	c.ok("POST", m.path(), nginx)
	c.ok("POST", app+"/volumes", `{"name":"data"}`)
	c.ok("POST", app+"/ip_assignments", `{"type":"v6"}`)
	c.ok("POST", app+"/certificates", `{"hostname":"shop.example"}`)
	c.want(http.StatusOK, "POST", app+"/secrets/A", `{"value":"1"}`)
	c.want(http.StatusOK, "POST", app+"-2/secrets/A", `{"value":"2"}`)
	c.want(http.StatusAccepted, "DELETE", app, "")

	state, err := c.server.State()
	if err != nil {
		t.Fatal(err)
	}
	for _, collection := range state {
		c.equal("records in "+collection.Name, collection.Count, map[string]int{"fly-apps": 1, "fly-secrets": 1}[collection.Name])
	}
}

func TestAConfigComesBackAsItWasSent(t *testing.T) {
	c := newClient(t)
	reply := c.ok("POST", app+"/machines", `{"name":"web","region":"lhr","skip_service_registration":true,
		"config":{"image":"registry.example.com/acme/web:3","checks":{"up":{"interval":9007199254740993}},"novel":["<b>"]}}`)
	for _, want := range []string{`"interval":9007199254740993`, `"novel":["<b>"]`, `"memory_mb":256`} {
		if !strings.Contains(reply.Body, want) {
			t.Errorf("%v lacks %s", reply, want)
		}
	}
	m := decode[machine](c, reply)
	c.equal("the machine", []any{m.Name, m.Region, m.Cordoned}, []any{"web", "lhr", true})
	c.equal("its image", m.ImageRef, map[string]string{"registry": "registry.example.com", "repository": "acme/web", "tag": "3"})
	c.want(http.StatusConflict, "POST", app+"/machines", `{"name":"web","config":{"image":"x"}}`)
}

func TestBadInputIsRefusedAndChangesNothing(t *testing.T) {
	c := newClient(t)
	m := c.started()
	before := c.server.Timeline()
	for _, request := range [][3]string{
		{"POST", "/v1/apps", `{"app_name":"lonely"}`}, {"POST", "/v1/apps", `{"app_name":"a/b","org_slug":"o"}`},
		{"POST", app + "/machines", ""}, {"POST", app + "/machines", `{"config":`}, {"POST", app + "/machines", `{"config":{"image":7}}`},
		{"POST", app + "/machines", `{"config":{"image":"x","env":{"A":1}}}`}, {"POST", app + "/machines", `{"config":{"image":"x","guest":{"cpus":-1}}}`},
		{"POST", app + "/machines", `{"config":{"image":"x","mounts":[{"volume":"vol_none"}]}}`},
		{"POST", m.path(), `{"region":"syd","config":{"image":"x"}}`}, {"POST", m.path() + "/stop", `{"signal":"SIGNOPE"}`},
		{"POST", m.path() + "/lease?ttl=-1", ""}, {"POST", m.path() + "/lease", `{"ttl":9223372036854775807}`}, {"POST", m.path() + "/metadata/k", `{}`},
		{"POST", app + "/volumes", `{"name":"Has Space"}`}, {"POST", app + "/volumes", `{"name":"v","size_gb":501}`},
		{"POST", app + "/secrets", `{"values":{"A":"1","b/c":"2"}}`}, {"POST", app + "/ip_assignments", `{"type":"v5"}`},
		{"GET", app + "/machines?limit=0", ""}, {"GET", app + "/machines?limit=1&cursor=*", ""},
	} {
		c.want(http.StatusBadRequest, request[0], request[1], request[2])
	}
	c.equal("the history", c.server.Timeline(), before)
	c.equal("the secrets", c.ok("GET", app+"/secrets", "").Body, `{"secrets":[]}`+"\n")
}

func TestListsFilterByRegionStateAndMetadata(t *testing.T) {
	c := newClient(t)
	c.create(`{"name":"a","region":"lhr","config":{"image":"x","metadata":{"role":"web"}}}`)
	c.advance(time.Minute)
	b := c.create(`{"name":"b","region":"syd","skip_launch":true,"config":{"image":"x"}}`)
	c.want(http.StatusNoContent, "POST", b.path()+"/metadata/fly.io%2Frole", `{"value":"db"}`)
	names := func(machines []machine) (all string) {
		for _, m := range machines {
			all += m.Name
		}
		return all
	}
	for query, want := range map[string]string{
		"": "ab", "region=syd": "b", "state=started,stopped": "a", "metadata.role=web": "a", "metadata.fly.io/role=db": "b", "metadata.role=": "",
	} {
		c.equal("the app's list for "+query, names(decode[[]machine](c, c.ok("GET", app+"/machines?"+query, ""))), want)
	}
	for path, want := range map[string]string{"acme/machines": "ab", "acme/machines?updated_after=2030-01-01T00:00:30Z": "b", "other/machines": ""} {
		c.equal(path, names(decode[struct{ Machines []machine }](c, c.ok("GET", "/v1/orgs/"+path, "")).Machines), want)
	}
}

func TestPagesSkipNothingWhileMachinesAreDestroyed(t *testing.T) {
	c := newClient(t)
	var want, got []string
	for range 7 {
		want = append(want, c.create(nginx).ID)
	}
	for cursor, more := "", true; more; more = cursor != "" {
		reply := c.ok("GET", app+"/machines?limit=3&cursor="+cursor, "")
		for _, m := range decode[[]machine](c, reply) {
			got = append(got, m.ID)
			c.ok("DELETE", m.path(), "")
		}
		c.advance(step)
		cursor = reply.Header.Get("fly-next-cursor")
	}
	slices.Sort(want)
	c.equal("the machines listed", got, want)
}

func TestMetadataChangesWithoutANewVersion(t *testing.T) {
	c := newClient(t)
	m := c.create(`{"config":{"image":"x","metadata":{"a":"1","b":"2","c":"3"}}}`)
	c.want(http.StatusNoContent, "DELETE", m.path()+"/metadata/a", "")
	c.want(http.StatusNoContent, "PATCH", m.path()+"/metadata", `{"metadata":{"b":null,"d":"4"}}`)
	c.want(http.StatusPreconditionFailed, "PATCH", m.path()+"/metadata", `{"machine_version":"old","metadata":{"e":"5"}}`)
	c.equal("the metadata", c.ok("GET", m.path()+"/metadata", "").Body, `{"c":"3","d":"4"}`+"\n")
	now := c.get(m)
	c.equal("the machine", []any{now.InstanceID, now.Config["metadata"]}, []any{m.InstanceID, map[string]any{"c": "3", "d": "4"}})
}

func TestAVolumeIsBoundToOneMachineUntilItIsDestroyed(t *testing.T) {
	c := newClient(t)
	type volume struct {
		ID      string
		Machine string `json:"attached_machine_id"`
		SizeGB  int    `json:"size_gb"`
	}
	id := decode[volume](c, c.ok("POST", app+"/volumes", `{"name":"data","region":"fra"}`)).ID
	mounting := func(volume string) string {
		return fmt.Sprintf(`{"config":{"image":"x","mounts":[{"volume":%q,"path":"/data"}]}}`, volume)
	}
	m := c.create(mounting("data"))
	c.equal("the machine's region", m.Region, "fra")
	c.ok("PUT", app+"/volumes/"+id+"/extend", `{"size_gb":3}`)
	c.equal("the volume", decode[volume](c, c.ok("GET", app+"/volumes/"+id, "")), volume{id, m.ID, 3})
	c.want(http.StatusPreconditionFailed, "POST", app+"/machines", mounting(id))
	c.want(http.StatusPreconditionFailed, "DELETE", app+"/volumes/"+id, "")
	c.want(http.StatusBadRequest, "POST", m.path(), nginx)
	c.ok("POST", m.path(), mounting(id))

	c.ok("DELETE", m.path(), "")
	c.advance(step)
	c.ok("DELETE", app+"/volumes/"+id, "")
	c.want(http.StatusNotFound, "GET", app+"/volumes/"+id, "")
}

func TestASecretsValueShowsOnlyOnRequest(t *testing.T) {
	c := newClient(t)
	for _, body := range []string{
		c.want(http.StatusOK, "POST", app+"/secrets/TOKEN", `{"value":"hunter2"}`).Body,
		c.ok("GET", app+"/secrets", "").Body, c.ok("GET", app+"/secrets/TOKEN", "").Body, c.ok("GET", "/__admin/requests", "").Body,
	} {
		c.equal("the value shows in "+body, strings.Contains(body, "hunter2"), false)
	}
	c.equal("the value", decode[struct{ Value string }](c, c.ok("GET", app+"/secrets/TOKEN?show_secrets=true", "")).Value, "hunter2")
	c.equal("the version", decode[struct{ Version int }](c, c.ok("POST", app+"/secrets", `{"values":{"TOKEN":null}}`)).Version, 2)
	c.want(http.StatusNotFound, "GET", app+"/secrets/TOKEN", "")
}

func TestACertificateStaysPendingAndNamesTheAppsAddresses(t *testing.T) {
	c := newClient(t)
	ip := decode[struct{ IP netip.Addr }](c, c.ok("POST", app+"/ip_assignments", `{"type":"shared_v4"}`)).IP
	c.ok("POST", app+"/ip_assignments", `{"type":"egress_v4"}`)
	c.want(http.StatusCreated, "POST", app+"/certificates/acme", `{"hostname":"*.Shop.example"}`)
	c.advance(time.Hour)
	got := decode[struct {
		Status string
		DNS    struct{ A []string } `json:"dns_requirements"`
	}](c, c.ok("GET", app+"/certificates/%2A.shop.example", ""))
	c.equal("the certificate", []any{got.Status, got.DNS.A}, []any{"pending_validation", []string{ip.String()}})
	c.want(http.StatusOK, "DELETE", app+"/ip_assignments/"+ip.String(), "")
	c.want(http.StatusNotFound, "DELETE", app+"/ip_assignments/"+ip.String(), "")
}

func TestAnAppKeepsItsRoleAndIsListedByIt(t *testing.T) {
	c := newClient(t)
	c.want(http.StatusCreated, "POST", "/v1/apps", `{"name":"db","org_slug":"acme","app_role_id":"postgres_cluster"}`)
	c.equal("the role", c.ok("GET", "/v1/apps/db", "").Field("app_role"), "postgres_cluster")
	c.equal("the apps with it", c.ok("GET", "/v1/apps?app_role=postgres_cluster", "").Field("apps.*.name"), []any{"db"})
}
