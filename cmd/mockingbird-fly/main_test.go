//go:build unix

package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// asCommand makes the test binary run as the command.
const asCommand = "MOCKINGBIRD_FLY_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	m.Run()
}

func TestItServesMachinesUntilSIGTERM(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	command := exec.CommandContext(t.Context(), os.Args[0], "serve", "--port", "0", "--delay", "0", "--freeze", "--log", "off")
	command.Env, command.Stderr = append(os.Environ(), asCommand+"=1"), t.Output()
	stdout, err := command.StdoutPipe()
	must(err)
	must(command.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(err)
	url, ok := strings.CutPrefix(strings.TrimSpace(line), "fly emulator listening on ")
	if !ok || !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Fatalf("the first line is %q, want a loopback URL", line)
	}

	body := func(response *http.Response, err error) string {
		t.Helper()
		must(err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		must(err)
		return string(text)
	}
	body(http.Post(url+"/v1/apps", "", strings.NewReader(`{"app_name":"shop","org_slug":"acme"}`)))
	body(http.Post(url+"/v1/apps/shop/machines", "", strings.NewReader(`{"config":{"image":"nginx"}}`)))
	if got := body(http.Get(url + "/v1/apps/shop/machines")); !strings.Contains(got, `"state":"started"`) {
		t.Errorf("got %s, want a machine that has started with no delay", got)
	}

	must(command.Process.Signal(syscall.SIGTERM))
	must(command.Wait())
}
