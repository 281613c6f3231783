package emulator

import (
	"context"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/filters"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// Some clients have races that they always win against a real engine, which
// needs tens of milliseconds to start a process. This file holds the emulator
// back in those places. Its waits are in real time.

const (
	// clientPatience is the longest that we wait for a client to catch up.
	clientPatience = 2 * time.Second
	// headerPause stands in for that wait where we cannot see what the client has read.
	headerPause = 50 * time.Millisecond
)

// awaitHeadersRead returns once the client has read the headers that were
// written to conn at the time sent. docker-py reads them through a buffer, and
// loses any output that the same read brings in.
func awaitHeadersRead(ctx context.Context, conn net.Conn, sent time.Time) {
	if conn.LocalAddr().Network() == service.InProcessNetwork {
		return // the client is Go code
	}
	if _, known := hasUnreadOutput(conn); !known {
		time.Sleep(time.Until(sent.Add(headerPause)))
		return
	}
	pollUntil(ctx, sent.Add(clientPatience), func() bool {
		unread, _ := hasUnreadOutput(conn)
		return !unread
	})
}

func pollUntil(ctx context.Context, deadline time.Time, done func() bool) {
	for pause := 20 * time.Microsecond; !done() && ctx.Err() == nil && time.Now().Before(deadline); pause = min(2*pause, 2*time.Millisecond) {
		time.Sleep(pause)
	}
}

const composeProjectLabel = "com.docker.compose.project"

// awaitComposeMonitor holds a start by "compose up" until Compose has subscribed
// to its project's events. It attaches first, but then subscribes and starts at
// the same time, and waits forever for an exit that it has missed. "up -d" and
// "run" do not subscribe: the first does not attach, and the second's container
// is labelled as one-off.
func awaitComposeMonitor(call *service.Call) {
	if !strings.Contains(call.Request.UserAgent(), "compose/") {
		return
	}
	tx := call.View()
	c, err := findContainer(tx, call.Param("id"))
	if err != nil {
		return
	}
	live := liveStateOf(tx)
	for _, attached := range live.attachedContainers() {
		if other, ok := containers.Get(tx, attached); ok && c.composeProject() != "" && other.composeProject() == c.composeProject() {
			pollUntil(call.Context(), time.Now().Add(clientPatience), func() bool { return live.hasSubscriber(composeProjectLabel + "=" + c.composeProject()) })
			return
		}
	}
}

// composeProject is empty unless the container is one of a Compose service.
func (c containerRecord) composeProject() string {
	if c.Config.Labels["com.docker.compose.oneoff"] == "True" {
		return ""
	}
	return c.Config.Labels[composeProjectLabel]
}

func (live *liveState) attachedContainers() (ids []string) {
	live.mu.Lock()
	defer live.mu.Unlock()
	for id, streams := range live.streams {
		if len(streams.attachments) > 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

// addSubscriber notes an open stream of events, until remove is called.
func (live *liveState) addSubscriber(set filters.Set) (remove func()) {
	live.subscribers.Store(&set, nil)
	return func() { live.subscribers.Delete(&set) }
}

// hasSubscriber reports whether a stream of events has a filter on this label.
func (live *liveState) hasSubscriber(label string) bool {
	for set := range live.subscribers.Range {
		if slices.Contains((*set.(*filters.Set))["label"], label) {
			return true
		}
	}
	return false
}
