package emulator

import (
	"net/http"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// simulated adds "simulated": true to a reply, to show that it does not come
// from a real engine.
type simulated struct {
	Simulated bool `json:"simulated"`
}

func adminRoutes() []service.Route {
	return []service.Route{
		{ID: "DockerSeed", Method: "POST", Path: "/docker/seed", Handler: serveSeed, Summary: "Add scripted images and containers, all or none"},
		{ID: "DockerDaemon", Method: "GET", Path: "/docker/daemon", Handler: serveDaemon, Summary: "Read the daemon's state"},
		{ID: "DockerSetDaemon", Method: "POST", Path: "/docker/daemon", Handler: serveSetDaemon, Summary: "Make the daemon available, unavailable or rootless"},
		{ID: "DockerComplete", Method: "POST", Path: "/docker/containers/{id}/complete", Handler: serveComplete, Summary: "Make a running container exit"},
		{ID: "DockerTermination", Method: "GET", Path: "/docker/containers/{id}/termination", Handler: serveTermination, Summary: "Read the last stop, kill or removal that a container accepted"},
		{ID: "DockerWaits", Method: "GET", Path: "/docker/waits", Handler: serveWaits, Summary: "Count the requests that wait for an exit"},
		{ID: "DockerRestart", Method: "POST", Path: "/docker/restart", Handler: serveRestart, Summary: "Restart the daemon"},
	}
}

func serveSeed(call *service.Call) error {
	var s Seed
	if err := call.DecodeStrict(&s); err != nil {
		return err
	}
	totals, err := seed(call.Instance, s)
	if err != nil {
		return err
	}
	return call.JSON(http.StatusCreated, totals)
}

func serveDaemon(call *service.Call) error {
	return call.JSON(http.StatusOK, struct {
		Daemon
		simulated
	}{daemonState(call.View()), simulated{true}})
}

func serveSetDaemon(call *service.Call) error {
	var change DaemonChange
	if err := call.DecodeStrict(&change); err != nil {
		return err
	}
	d, err := setDaemon(call.Instance, change)
	if err != nil {
		return err
	}
	return call.JSON(http.StatusOK, d)
}

func serveComplete(call *service.Call) error {
	var body struct{ ExitCode *int }
	if call.DecodeStrict(&body) != nil || body.ExitCode == nil {
		return refusal.Invalid("completion: expected {exitCode: integer}")
	}
	done, err := complete(call.Instance, call.Param("id"), *body.ExitCode)
	if err != nil {
		return err
	}
	return call.JSON(http.StatusOK, struct {
		Completion
		simulated
	}{done, simulated{true}})
}

func serveTermination(call *service.Call) error {
	t, err := termination(call.Instance, call.Param("id"))
	if err != nil {
		return err
	}
	return call.JSON(http.StatusOK, struct {
		Termination
		simulated
	}{t, simulated{true}})
}

func serveWaits(call *service.Call) error {
	return call.JSON(http.StatusOK, map[string]int{"pending": waits(call.Instance)})
}

func serveRestart(call *service.Call) error {
	var r Restart
	if err := call.DecodeStrict(&r); err != nil {
		return err
	} else if err := restartDaemon(call.Instance, r); err != nil {
		return err
	}
	return call.JSON(http.StatusOK, struct {
		Containers RestartMode `json:"containers"`
		Available  bool        `json:"available"`
		simulated
	}{r.Containers, true, simulated{true}})
}
