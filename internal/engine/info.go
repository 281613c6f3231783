package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// infoLife is how long later processes use the description that an engine gave to one.
const infoLife = time.Minute

// describe sets e.info. An engine runs several programs to describe itself, and each of a
// suite's packages would ask. So the answer of an engine behind a Unix socket is passed on
// to later processes, for as long as that socket is the same file.
func (e *Engine) describe(ctx context.Context) error {
	path, isUnix := strings.CutPrefix(e.endpoint.Host, "unix://")
	socket, err := os.Stat(path)
	if !isUnix || err != nil || e.Emulated() {
		return e.askInfo(ctx)
	}
	hint := state.Hint("the description of " + e.endpoint.Host)
	prefix := fmt.Sprintln(socket.ModTime().UnixNano())
	data, written := hint.Read()
	if info, sameSocket := strings.CutPrefix(string(data), prefix); sameSocket && time.Since(written).Abs() < infoLife &&
		json.Unmarshal([]byte(info), &e.info) == nil {
		return nil
	}
	if err := e.askInfo(ctx); err != nil {
		return err
	}
	if info, err := json.Marshal(e.info); err == nil {
		hint.Write(append([]byte(prefix), info...))
	}
	return nil
}

func (e *Engine) askInfo(ctx context.Context) error {
	info, err := e.api.Info(ctx, client.InfoOptions{})
	if e.info = info.Info; err != nil || !e.podman.Load() {
		return err
	}
	return e.completePodmansInfo(ctx)
}
