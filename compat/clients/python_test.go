//go:build engine

package clients_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestThePythonClientWorks(t *testing.T) {
	t.Parallel()
	engine := emulator.Start(t, options)
	tcp := "tcp://" + must(engine.Listen("tcp", "127.0.0.1:0")).String()
	for _, host := range []string{engine.Host, tcp} {
		cmd := exec.CommandContext(t.Context(), "/usr/bin/python3", "testdata/client.py")
		cmd.Env = append(os.Environ(), "DOCKER_HOST="+host, "no_proxy=127.0.0.1")
		output, err := cmd.CombinedOutput()
		equal(t, string(output), `['Pulling', 'Digest:', 'Status:']
b'OUT\n'
lost 0
(3, (b'out\n', b'err\n'))
b'listening\nstopping\n'
[]
`)
		expect.NoError(t, err)
	}
}
