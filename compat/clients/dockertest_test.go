package clients_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestDockertestWorks(t *testing.T) {
	t.Parallel()
	pool := must(dockertest.NewPool(emulator.Start(t, options).Host))
	expect.NoError(t, pool.Client.Ping())
	back := must(pool.CreateNetwork("back"))

	site := must(pool.RunWithOptions(&dockertest.RunOptions{Repository: "web", Tag: "1", Hostname: "site", Networks: []*dockertest.Network{back}},
		func(h *docker.HostConfig) { h.AutoRemove = true }))
	expect.NoError(t, pool.Retry(func() error {
		page, err := get("http://127.0.0.1:" + site.GetPort("80/tcp") + "/etc/hostname")
		if err == nil && page != "site\n" {
			return errors.New("the page is " + page)
		}
		return err
	}))
	equal(t, site.GetIPInNetwork(back), "172.18.0.2")

	pulled := must(pool.Run("busybox", "1", []string{"K=v"}))
	var output strings.Builder
	equal(t, must(pulled.Exec([]string{"cat"}, dockertest.ExecOptions{StdIn: strings.NewReader("echoed"), StdOut: &output})), 0)
	equal(t, output.String(), "echoed")
	equal(t, must(pulled.Exec([]string{"false"}, dockertest.ExecOptions{})), 1)

	expect.NoError(t, errors.Join(pool.Purge(site), pool.Purge(pulled), back.Close()))
	equal(t, len(must(pool.Client.ListContainers(docker.ListContainersOptions{All: true}))), 0)
}
