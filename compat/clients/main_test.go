package clients_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
)

var options = emulator.Options{Images: map[string]emulator.Image{
	"web:1": {Program: web, ExposedPorts: []string{"80"}, Cmd: []string{"web"}},
}}

// web serves the container's files over HTTP until TERM.
func web(ctx context.Context, p *emulator.Process) int {
	if p.Args[0] != "web" {
		return emulator.Stock(ctx, p)
	}
	l, err := p.Listen(80)
	if err != nil {
		return 1
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := p.ReadFile(r.URL.Path) // a missing file is an empty page
		_, _ = w.Write(data)
	})}
	defer server.Close()
	go server.Serve(l) //nolint:errcheck // it ends with the program
	fmt.Fprintln(p.Stdout, "listening")
	for signal := range p.Signals {
		if signal == syscall.SIGTERM {
			fmt.Fprintln(p.Stdout, "stopping")
			break
		}
	}
	return 0
}

// TestMain keeps the clients from finding any engine, credentials or settings
// of the machine's. testcontainers-go chooses its engine once for the process,
// so that emulator is started here.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "clients")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	socket := filepath.Join(home, "docker.sock")
	e, err := emulator.New(options)
	if err == nil {
		defer e.Close()
		_, err = e.Listen("unix", socket)
	}
	if err != nil {
		log.Panic(err)
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "DOCKER_") || strings.HasPrefix(name, "TESTCONTAINERS_") {
			os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"HOME": home, "USERPROFILE": home, "DOCKER_CONFIG": home, "DOCKER_HOST": "unix://" + socket,
		"TESTCONTAINERS_RYUK_DISABLED": "true", "TESTCONTAINERS_HOST_OVERRIDE": "127.0.0.1",
	} {
		os.Setenv(name, value)
	}
	m.Run()
}

// must stops the test binary on an error, with the caller in its trace.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func text(r io.Reader) string { return string(must(io.ReadAll(r))) }

func get(url string) (string, error) {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
