package docker_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

func useProxies(t *testing.T, proxies string) {
	dir := t.TempDir()
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(`{"proxies":`+proxies+`}`), 0o600))
	t.Setenv("DOCKER_CONFIG", dir)
}

func TestTheCLIsProxiesReachAContainerUnlessItSetsItsOwn(t *testing.T) {
	o := probing("getenv HTTP_PROXY + getenv http_proxy + getenv NO_PROXY + getenv no_proxy + getenv https_proxy")
	useProxies(t, `{"default":{"httpProxy":"http://a:1","noProxy":"db"},"tcp://other:2375":{"httpsProxy":"http://b:2"}}`)
	expect.Equal(t, "the variables", eng.Run(t, o), "http://a:1\nhttp://a:1\ndb\ndb\n")

	own := o
	own.Env, own.Secrets = map[string]string{"HTTP_PROXY": ""}, map[string]string{"no_proxy": "mine"}
	expect.Equal(t, "the variables beside its own", eng.Run(t, own), "\nhttp://a:1\ndb\nmine\n")

	useProxies(t, fmt.Sprintf(`{"default":{"httpProxy":"http://a:1"},%q:{"httpsProxy":"http://b:2"}}`, engine.Of(eng).Endpoint().Host))
	expect.Equal(t, "the variables for this engine", eng.Run(t, o), "\n\n\n\nhttp://b:2")

	useProxies(t, "not JSON")
	expect.Equal(t, "the variables of a broken file", eng.Run(t, o), "\n\n\n\n")
}

func TestASharedServerDependsOnItsProxyButNotOnThePassword(t *testing.T) {
	o := shared(t)
	behind := func(proxy string) *docker.Service {
		useProxies(t, fmt.Sprintf(`{"default":{"httpProxy":%q}}`, proxy))
		return eng.Reuse(t, o)
	}
	first := behind("http://me:s3cret@a:1")
	expect.Equal(t, "the proxy", first.Env["HTTP_PROXY"], "http://me:s3cret@a:1")
	expect.Equal(t, "the server for another password", behind("http://me:p@ss@a:1").ID, first.ID)
	expect.Equal(t, "the proxy of the next server", behind("b:2").Env["HTTP_PROXY"], "b:2")
	expect.Equal(t, "the proxy when there is none", behind("").Env["HTTP_PROXY"], "")
	if labels := fmt.Sprint(inspect(t, first.ID).Config.Labels); strings.Contains(labels, "s3cret") {
		t.Errorf("the labels show the password: %s", labels)
	}
}

func TestABuildThatIsCutOffDoesNotShowTheProxysPassword(t *testing.T) {
	useProxies(t, `{"default":{"httpProxy":"http://me:s3cret@a:1"}}`)
	e, _ := quirky(t, "POST", "/build", func(_ int32, _ http.ResponseWriter, r *http.Request, _ http.Handler) {
		expect.Equal(t, "the build having the proxy", strings.Contains(r.URL.Query().Get("buildargs"), `"http_proxy":"http://me:s3cret@a:1"`), true)
		panic(http.ErrAbortHandler)
	})
	o := docker.BuildOptions{Context: fstest.MapFS{"Dockerfile": {Data: []byte("FROM scratch")}}}
	if log := spytest.Fails(t, func(t testing.TB) { e.Build(t, o) }, "image build"); strings.Contains(log, "s3cret") {
		t.Errorf("the log shows the password:\n%s", log)
	}
}
