//go:build engine

package compose_test

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/compose"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// project writes files into a new folder, and returns the path of its compose.yaml.
func project(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		expect.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		expect.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return filepath.Join(dir, "compose.yaml")
}

func file(t testing.TB, text string) []string {
	return []string{project(t, map[string]string{"compose.yaml": text})}
}

// cli runs the Docker CLI, as a developer would.
func cli(t testing.TB, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("docker", args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("docker %q: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func get(t testing.TB, addr string) string {
	t.Helper()
	reply := expect.Value((&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + addr))(t)
	defer reply.Body.Close()
	return strings.TrimSpace(string(expect.Value(io.ReadAll(reply.Body))(t)))
}

func shell(t testing.TB, s *compose.Stack, service, script string) string {
	t.Helper()
	return strings.TrimSpace(expect.Value(expect.Value(s.Service(service))(t).Exec(context.Background(), "sh", "-c", script))(t).Stdout)
}

func wantGone(t testing.TB, name string) {
	t.Helper()
	for _, list := range [][]string{{"ps", "-a"}, {"volume", "ls"}, {"network", "ls"}} {
		expect.Equal(t, "what is left in docker "+list[0], cli(t, append(list, "-q", "--filter=name="+name)...), "")
	}
	expect.Equal(t, "the images left", cli(t, "images", "-aq", "--filter=label="+label.Group+"="+name), "")
}

func TestCopiesOfAFileShareNothingWithEachOtherOrWithTheDevelopersStack(t *testing.T) {
	t.Parallel()
	fixed := "fixed" + run.RandomID()
	external := docker.Default(t).Volume(t).Name
	network := docker.Default(t).Network(t).Name
	path := project(t, map[string]string{
		"Dockerfile": "FROM busybox:latest\nARG WHO\nENV BUILT_FOR=$WHO\nVOLUME /state",
		"state/seed": "seeded",
		".env":       "WHO=developer\nPORT=0",
		"compose.yaml": strings.NewReplacer("FIXED", fixed, "EXTERNAL", external, "NETWORK", network).Replace(`
name: FIXED
services:
  web:
    image: FIXED
    build: {context: ., args: [WHO], tags: ["FIXED:extra"]}
    container_name: FIXED-web
    command: sh -c 'echo $WHO >> /www/index.html; echo $WHO >> /state/who; exec httpd -f -h /www'
    ports: ["127.0.0.1:${PORT}:80"]
    volumes: [www:/www, outside:/outside, ./state:/state]
    networks: [default, outside]
  client:
    image: docker.io/library/FIXED:latest
    pull_policy: never
    command: sleep 600
    depends_on: [web]
    volumes_from: ["container:FIXED-web:ro"]
volumes:
  www: {name: FIXED-www}
  outside: {name: EXTERNAL, external: true}
networks:
  default: {name: FIXED}
  outside: {name: NETWORK, external: true}
`),
	})
	t.Cleanup(func() {
		cli(t, "compose", "-f", path, "down", "-v", "-t0")
		cli(t, "rmi", fixed, fixed+":extra")
	})
	cli(t, "compose", "-f", path, "up", "-d", "--build")
	developers := func() string {
		return cli(t, "inspect", "--format={{.Id}} {{.State.StartedAt}}", fixed+"-web") + cli(t, "image", "inspect", "--format={{.Id}}", fixed, fixed+":extra") +
			cli(t, "exec", fixed+"-web", "cat", "/www/index.html", "/state/who")
	}
	addr := cli(t, "port", fixed+"-web", "80")
	before := developers()

	// Each copy asks for the host port that the developer's stack has.
	_, port, _ := strings.Cut(addr, ":")
	var up, tests sync.WaitGroup
	up.Add(2)
	for _, who := range []string{"one", "two"} {
		tests.Go(func() {
			outcome := spytest.Run(t, func(t testing.TB) {
				isUp := sync.OnceFunc(up.Done)
				defer isUp()
				s := compose.Up(t, compose.Options{Files: []string{path}, Env: map[string]string{"WHO": who, "PORT": port}})
				isUp()
				up.Wait()
				web := expect.Value(s.Service("web"))(t)
				expect.Equal(t, "the page", get(t, web.Addr()), who)
				for _, bindings := range expect.Value(web.Inspect(context.Background()))(t).NetworkSettings.Ports {
					expect.Equal(t, "the published address", bindings[0].HostIP.String(), web.Host)
				}
				expect.Equal(t, "what the client sees", shell(t, s, "client", "wget -qO- "+fixed+"-web; cat /www/index.html /state/seed; echo $BUILT_FOR; tail -n1 /state/who"),
					who+"\n"+who+"\nseeded"+who+"\n"+who)
				shell(t, s, "web", "touch /outside/"+who)
				expect.NoError(t, s.Cleanup(context.Background()))
				wantGone(t, s.Name)
			})
			if outcome.Failed {
				t.Error(outcome.Log)
			}
		})
	}
	tests.Wait()
	expect.Equal(t, "the developer's stack", developers(), before)
	expect.Equal(t, "the external volume", cli(t, "exec", fixed+"-web", "ls", "/outside"), "one\ntwo")
	expect.Equal(t, "the external network's containers", cli(t, "network", "inspect", "--format={{len .Containers}}", network), "1")
}

func TestAProjectMeansWhatItDoesToCompose(t *testing.T) {
	dir := filepath.Dir(project(t, map[string]string{
		".env":                  "GREETING='hello $USER'\nTOKEN=s3cret\nCOMPOSE_PROJECT_NAME=mine",
		"base.yaml":             "services: {idle: {image: 'busybox:latest', command: sleep 600}}",
		"compose.override.yaml": "services: {web: {environment: {OVERRIDDEN: 'yes'}}}",
		"db/web.env":            "FROM_FILE='a$b'",
		"db/compose.yaml": `
services:
  db:
    image: busybox:latest
    command: sh -c 'sleep 0.3; touch /ready; exec sleep 600'
    healthcheck: {test: test -f /ready, interval: 100ms, retries: 1000}
    env_file: web.env`,
		"tests/here": "",
		"compose.yaml": `
include: [db/compose.yaml]
services:
  migrate:
    image: busybox:latest
    command: sh -c 'echo migrated > /www/index.html'
    volumes: [./made:/www]
    depends_on: {db: {condition: service_healthy}}
  seed:
    image: busybox:latest
    restart: "no"
    command: sh -c 'sleep 1; echo seeded | tee /www/seed'
    volumes: [./made:/www]
    depends_on: [web]
  web:
    extends: {file: base.yaml, service: idle}
    environment: [GREETING]
    secrets: [token]
    ports: ["8081:81", "8080:80", "9090:80"]
    depends_on: {migrate: {condition: service_completed_successfully}}
  sidecar:
    image: busybox:latest
    network_mode: service:web
    command: sh -c 'sleep 0.3; httpd -p 80 -h /www; exec httpd -f -p 81 -h /www'
    volumes: [./made:/www:ro]
  worker:
    image: busybox:latest
    profiles: [workers]
    command: sh -c 'hostname > /tmp/index.html; exec httpd -f -h /tmp'
    ports: ["8000-8001:80"]
    deploy: {replicas: 2}
  debug: {image: "127.0.0.1:1/none", profiles: [debug]}
secrets: {token: {environment: TOKEN}}
networks: {default: {ipam: {config: [{subnet: 192.0.2.0/24}]}}}
`}))
	t.Chdir(filepath.Join(dir, "tests"))
	s := compose.Up(t, compose.Options{Profiles: []string{"workers"}})
	web := expect.Value(s.Service("web"))(t)
	expect.Equal(t, "the job's file", get(t, web.Addr()+"/seed"), "seeded")
	expect.Equal(t, "the job's output", expect.Value(expect.Value(s.Service("seed"))(t).Logs(t.Context()))(t), "seeded\n")
	expect.Equal(t, "the main port", web.Addr(), expect.Value(web.AddrOf("81"))(t))
	expect.Equal(t, "the page", get(t, expect.Value(web.AddrOf("80"))(t)), "migrated")
	expect.Equal(t, "the variables", shell(t, s, "web", `echo "$GREETING" $OVERRIDDEN; cat /run/secrets/token`), "hello $USER yes\ns3cret")
	db := expect.Value(s.Service("db"))(t)
	expect.Equal(t, "the included service's variable", db.Env["FROM_FILE"], "a$b")
	expect.Equal(t, "the address of a service with no port", db.Addr(), "")

	workers := expect.Value(s.Replicas("worker"))(t)
	expect.Equal(t, "the replicas", len(workers), 2)
	expect.NoError(t, workers[1].Restart(t.Context(), 0))
	for _, worker := range workers {
		expect.Equal(t, "the replica's page", get(t, worker.Addr()), worker.ID[:12])
	}
	if _, err := s.Service("debug"); err == nil || !strings.Contains(err.Error(), `"worker"`) {
		t.Errorf("asking for a service of another profile gave %v", err)
	}
	network := expect.Value(s.Network("default"))(t)
	expect.Equal(t, "a neighbour's page", docker.Default(t).Run(t, docker.Options{
		Image: "busybox:latest", Command: []string{"wget", "-qO-", "web"}, Networks: []docker.Link{{Network: network}},
	}), "migrated")
	if subnets := cli(t, "network", "inspect", "--format={{.IPAM.Config}}", network); strings.Contains(subnets, "192.0.2.") {
		t.Errorf("the network has the file's subnet, which a second copy could not have: %s", subnets)
	}
	if _, err := os.Stat(filepath.Join(dir, "made")); err == nil {
		t.Error("the stack made a folder in the project")
	}
	expect.NoError(t, s.Cleanup(t.Context()))
	wantGone(t, s.Name)
}

func TestOnlyTheChosenServicesStartAndARestartPolicyIsAwaited(t *testing.T) {
	t.Parallel()
	s := compose.Up(t, compose.Options{Services: []string{"web"}, Files: file(t, `
services:
  web:
    image: busybox:latest
    restart: on-failure
    command: sh -c 'echo x >> /index.html; test $$(wc -l < /index.html) = 3 && exec httpd -f -h /'
    ports: ["80"]
  other: {image: "127.0.0.1:1/none"}`)})
	expect.Equal(t, "the page", get(t, expect.Value(s.Service("web"))(t).Addr()), "x\nx\nx")
}

func TestAServiceThatFailsIsNamedWithItsOutput(t *testing.T) {
	t.Parallel()
	const waiter = "\n  waiter: {image: 'busybox:latest', command: sleep 600, depends_on: {bad: {condition: %s}}}"
	for name, c := range map[string]struct {
		service, condition string
		options            compose.Options
		want               []string
	}{
		"a server exits": {service: `command: sh -c 'echo no $$((6*7)); exit 3', ports: ["80"]`, want: []string{"code 3", "no 42"}},
		"a job that another awaits fails": {
			service: `command: sh -c 'echo no $$((6*7)); exit 4'`, condition: "service_completed_successfully", want: []string{"code 4", "no 42"},
		},
		"a named job fails": {
			service: `command: sh -c 'sleep 0.5; echo no $$((6*7)); exit 5'`, options: compose.Options{Jobs: []string{"bad"}}, want: []string{"code 5", "no 42"},
		},
		"it is unhealthy": {
			service: `command: sh -c 'echo no $$((6*7)); sleep 600', healthcheck: {test: "echo sick; false", interval: 100ms, retries: 1}`,
			want:    []string{"unhealthy", "sick", "no 42"},
		},
		"its program is missing": {service: `command: /no-such-program`, want: []string{"/no-such-program"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text := "services:\n  bad: {image: 'busybox:latest', network_mode: bridge, " + c.service + "}"
			if c.condition != "" {
				text += strings.Replace(waiter, "%s", c.condition, 1)
			}
			c.options.Files = file(t, text)
			spytest.Fails(t, func(t testing.TB) { compose.Up(t, c.options) }, append(c.want, "service bad: ")...)
		})
	}
}

func TestAnUnmarkedJobIsAwaitedOrElseReported(t *testing.T) {
	t.Parallel()
	const stack = `
services:
  db-seed: {image: "busybox:latest", network_mode: none, command: sh -c 'sleep 1; echo seeded'}
  worker: {image: "busybox:latest", network_mode: none, command: sleep 600}
  fill: {image: "busybox:latest", network_mode: none, command: sh -c 'until test -f /go; do sleep 0.05; done'}`
	log := spytest.Fails(t, func(t testing.TB) {
		s := compose.Up(t, compose.Options{Files: file(t, stack)})
		expect.Equal(t, "the job's output", expect.Value(expect.Value(s.Service("db-seed"))(t).Logs(t.Context()))(t), "seeded\n")
		cli(t, "cp", file(t, "")[0], s.Name+"-fill-1:/go")
		cli(t, "wait", s.Name+"-fill-1")
	}, "did not wait for the service fill, which has exited since")
	if strings.Contains(log, "the job's output") || strings.Contains(log, "service worker, which has exited") {
		t.Errorf("only the service fill should have failed the test:\n%s", log)
	}
}

func TestATestThatFailsLaterShowsEachServicesOutput(t *testing.T) {
	t.Parallel()
	o := compose.Options{
		Files: file(t, "services: {talker: {image: 'busybox:latest', network_mode: none, command: sh -c 'sleep 0.3; echo said $$((6*7)); sleep 600'}}"),
		Ready: map[string]docker.Check{"talker": docker.ReadyLog("said")},
	}
	var name string
	spytest.Fails(t, func(t testing.TB) {
		name = compose.Up(t, o).Name
		t.Error("an assertion failed")
	}, "an assertion failed", "for talker-1", "said 42")
	wantGone(t, name)
}

func TestBadInputIsExplained(t *testing.T) {
	t.Parallel()
	good := file(t, "services: {a: {image: 'busybox:latest', network_mode: none, command: sleep 600}}")
	for want, o := range map[string]compose.Options{
		"no-such.yaml":         {Files: []string{"no-such.yaml"}},
		"no such service: b":   {Files: good, Services: []string{"b"}},
		`names "b"`:            {Files: good, Jobs: []string{"b"}},
		"set Options.Profiles": {Files: file(t, "services: {a: {image: x, profiles: [p]}}")},
		"service a: provider":  {Files: file(t, "services: {a: {provider: {type: cloud}}}")},
		"service a: pulling":   {Files: file(t, "services: {a: {image: '127.0.0.1:1/none'}}")},
		"write to your own": {Files: []string{project(t, map[string]string{
			"app.db": "", "compose.yaml": "services: {a: {image: 'busybox:latest', volumes: [./app.db:/app.db]}}",
		})}},
		"Options.ReadyTimeout": {Files: good, Jobs: []string{"a"}, ReadyTimeout: 500 * time.Millisecond},
	} {
		spytest.Fails(t, func(t testing.TB) { compose.Up(t, o) }, want)
	}
}

// BenchmarkUp compares a whole test with the commands that a script would run.
func BenchmarkUp(b *testing.B) {
	files := file(b, `
services:
  db:
    image: busybox:latest
    command: httpd -f -h /data
    volumes: [data:/data]
    healthcheck: {test: "true", interval: 100ms}
  web:
    image: busybox:latest
    command: httpd -f
    ports: ["127.0.0.1::80"]
    depends_on: {db: {condition: service_healthy}}
volumes: {data: {}}`)
	e := docker.Default(b)
	var ours, bare time.Duration
	for b.Loop() {
		began := time.Now()
		if outcome := spytest.Run(b, func(t testing.TB) { compose.Up(t, compose.Options{Files: files, Engine: e}) }); outcome.Failed {
			b.Fatal(outcome.Log)
		}
		ours += time.Since(began)
		began = time.Now()
		command := []string{"compose", "-p", "bench" + run.RandomID(), "-f", files[0]}
		cli(b, slices.Concat(command, []string{"up", "--wait"})...)
		cli(b, slices.Concat(command, []string{"down", "--volumes", "--timeout=0"})...)
		bare += time.Since(began)
	}
	b.ReportMetric(float64(ours.Milliseconds())/float64(b.N), "up-ms")
	b.ReportMetric(float64(bare.Milliseconds())/float64(b.N), "bare-ms")
	b.ReportMetric(float64(ours)/float64(bare), "up/bare")
}
