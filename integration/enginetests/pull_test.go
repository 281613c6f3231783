//go:build engine && testbed

package enginetests_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

func pullAndRun(t testing.TB, image string) {
	t.Helper()
	if got := docker.At(t, localHost()).Run(t, docker.Options{Image: image}); got != "pulled" {
		t.Errorf("the image printed %q", got)
	}
}

// logIn has the real CLI store the password.
func logIn(t *testing.T, r *registry) {
	freshCLI(t)
	login := exec.Command("docker", "--host", localHost(), "login", "--username", user, "--password-stdin", r.addr)
	login.Stdin = strings.NewReader(password)
	expect.Value(login.Output())(t)
}

// useHelpers gives the CLI this configuration, and a helper for each script.
func useHelpers(t *testing.T, config string, scripts map[string]string) {
	dir := freshCLI(t)
	write(t, dir+"/config.json", config)
	for name, script := range scripts {
		write(t, dir+"/docker-credential-"+name, "#!/bin/sh\n"+script+"\n")
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func answers(server, secret string) string {
	return fmt.Sprintf(`[ "$1 $(cat)" = "get %s" ] && echo '{"Username":"%s","Secret":"%s"}'`, server, user, secret)
}

func TestAPullAsksOnlyItsRegistrysHelper(t *testing.T) {
	r, asked := startRegistry(t, "team/app"), t.TempDir()+"/asked"
	useHelpers(t, fmt.Sprintf(`{"credsStore":"other","credHelpers":{%q:"right","registry.invalid":"other"}}`, r.addr),
		map[string]string{"right": answers(r.addr, password), "other": "touch " + asked})
	pullAndRun(t, r.addr+"/team/app:v1")
	expect.NoError(t, absent(asked))
}

func TestAWrongPasswordFailsWithoutBeingShownAndALoneStoreCounts(t *testing.T) {
	r := startRegistry(t, "app")
	image := r.addr + "/app:v1"
	pull := func(t testing.TB) { pullAndRun(t, image) }

	useHelpers(t, `{"credsStore":"store"}`, map[string]string{"store": answers(r.addr, "wrong-secret")})
	log := spytest.Fails(t, pull, "pulling image "+image)
	if !strings.Contains(strings.ToLower(log), "unauthorized") {
		t.Errorf("the failure does not say that the registry refused the login:\n%s", log)
	}
	if strings.Contains(log, "wrong-secret") || strings.Contains(log, base64.StdEncoding.EncodeToString([]byte(user+":wrong-secret"))) {
		t.Errorf("the log shows the secret:\n%s", log)
	}
	useHelpers(t, `{"credsStore":"missing"}`, nil)
	spytest.Fails(t, pull, "without credentials", "docker-credential-missing")
	useHelpers(t, `{"credsStore":"store"}`, map[string]string{"store": answers(r.addr, password)})
	pull(t)
}

func TestAnErrorInMidStreamFailsThePull(t *testing.T) {
	r := startRegistry(t, "app")
	logIn(t, r)
	r.spoil.Store(new(func(w http.ResponseWriter, layer []byte) bool {
		_, _ = w.Write(bytes.Repeat([]byte("x"), len(layer)))
		return true
	}))
	log := spytest.Fails(t, func(t testing.TB) { pullAndRun(t, r.addr+"/app:v1") }, "pulling image")
	// The classic image store says the first, and the containerd store the second.
	if !strings.Contains(log, "verification failed") && !strings.Contains(log, "unexpected commit digest") {
		t.Errorf("the failure does not say that the layer is corrupt:\n%s", log)
	}
	if n := r.downloads.Load(); n != 1 {
		t.Errorf("a corrupt layer was downloaded %d times", n)
	}
}

func TestRacingProcessesPullOnceAndLogTheirProgress(t *testing.T) {
	const imageVariable = "ENGINETESTS_IMAGE"
	command := func() *exec.Cmd {
		return childtest.Command(t, func(t *testing.T) { pullAndRun(t, os.Getenv(imageVariable)) }, "-test.v")
	}
	command()
	r := startRegistry(t, "app")
	logIn(t, r)
	t.Setenv(imageVariable, r.addr+"/app:v1")
	release := make(chan struct{})
	r.spoil.Store(new(func(http.ResponseWriter, []byte) bool { <-release; return false }))
	var children sync.WaitGroup
	func() {
		defer children.Wait()
		defer close(release)
		logs := t.TempDir()
		for i := range 3 {
			child, log := command(), expect.Value(os.Create(fmt.Sprint(logs, "/", i)))(t)
			child.Stdout = log
			children.Go(func() {
				defer log.Close()
				if err := child.Run(); err != nil {
					said, _ := os.ReadFile(log.Name())
					t.Errorf("a child failed: %v\n%s", err, said)
				}
			})
		}
		expect.Eventually(t, func() error {
			all := string(expect.Value(exec.Command("sh", "-c", `tail -qn1 "$0"/*`, logs).Output())(t))
			if strings.Count(all, "pulling "+r.addr) != 3 || strings.Count(all, "waiting for another test") != 2 {
				return fmt.Errorf("want one child to pull and two to wait; they said:\n%s", all)
			}
			return nil
		})
	}()
	if n := r.downloads.Load(); n != 1 {
		t.Errorf("the layer was downloaded %d times", n)
	}
}

func TestDockerHubsImagesComeFromTheMirror(t *testing.T) {
	name := "mirrored-" + run.RandomID()
	for _, c := range []struct{ repository, image string }{
		{"hub/library/" + name, name + ":v1"},
		{"hub/" + name + "-copy", "docker.io/library/" + name + "-copy:v1"},
		{"hub/team/" + name, "team/" + name + "@DIGEST"},
	} {
		r := startRegistry(t, c.repository)
		logIn(t, r)
		t.Setenv("ZUKHRUF_TESTING_MIRROR", r.addr+"/hub/")
		image := strings.Replace(c.image, "DIGEST", r.digest, 1)
		pullAndRun(t, image)
		freshCLI(t) // now any pull would be refused
		pullAndRun(t, image)
	}
	t.Setenv("ZUKHRUF_TESTING_MIRROR", "https://127.0.0.1:1")
	spytest.Fails(t, func(t testing.TB) { pullAndRun(t, name+":v2") }, "ZUKHRUF_TESTING_MIRROR must be a registry")
}
