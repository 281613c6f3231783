package emulator

import (
	"io"
	"net/http"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/api/types/swarm"
	"github.com/moby/moby/api/types/system"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// The made-up host that /info and /version describe.
const (
	platformName  = "Mockingbird Docker emulator"
	kernelVersion = "6.12.0-mockingbird"
	rootDir       = "/var/lib/docker"
	hostMemory    = 64 << 30
)

func ping(call *service.Call) error {
	header := call.Header()
	header.Set("Builder-Version", "1") // the classic builder, whose one request gets a 501
	header.Set("Swarm", "inactive")
	header.Set("Cache-Control", "no-cache, no-store, must-revalidate")
	header.Set("Pragma", "no-cache")
	header.Set("Content-Type", "text/plain; charset=utf-8")
	if call.Request.Method == http.MethodHead {
		header.Set("Content-Length", "0")
		return nil
	}
	_, err := io.WriteString(call, "OK")
	return err
}

func version(call *service.Call) error {
	v := system.VersionResponse{
		Platform: system.PlatformInfo{Name: platformName}, Version: engineVersion, APIVersion: apiVersion, MinAPIVersion: minAPIVersion,
		Os: "linux", Arch: "amd64", GitCommit: "710302e", GoVersion: "go1.25.4", KernelVersion: kernelVersion, BuildTime: presetCreationTime.Format(time.RFC3339),
	}
	v.Components = []system.ComponentVersion{{Name: "Engine", Version: v.Version, Details: map[string]string{
		"ApiVersion": v.APIVersion, "MinAPIVersion": v.MinAPIVersion, "Os": v.Os, "Arch": v.Arch, "GitCommit": v.GitCommit,
		"GoVersion": v.GoVersion, "KernelVersion": v.KernelVersion, "BuildTime": v.BuildTime, "Experimental": "false",
	}}}
	return call.JSON(http.StatusOK, v)
}

func info(call *service.Call) error {
	tx := call.View()
	i := system.Info{
		ID: "mockingbird-" + call.Instance.Namespace(), Name: "mockingbird", ServerVersion: engineVersion,
		Containers: containers.Len(tx), Images: images.Len(tx), SystemTime: tx.Now().Format(time.RFC3339Nano),
		Driver: storageDriver, DriverStatus: [][2]string{}, DockerRootDir: rootDir, LoggingDriver: "json-file",
		OSType: "linux", OperatingSystem: platformName, Architecture: "x86_64", KernelVersion: kernelVersion,
		NCPU: spec.CPUs, MemTotal: hostMemory, CgroupDriver: "cgroupfs", CgroupVersion: "2", DefaultRuntime: "runc",
		MemoryLimit: true, SwapLimit: true, CPUCfsPeriod: true, CPUCfsQuota: true, CPUShares: true, CPUSet: true, PidsLimit: true, IPv4Forwarding: true,
		IndexServerAddress: "https://index.docker.io/v1/", RegistryConfig: &registry.ServiceConfig{},
		Plugins: system.PluginsInfo{Volume: []string{localDriver}, Network: []string{"bridge", "host", "null"}, Log: []string{"json-file"}},
		Swarm:   swarm.Info{LocalNodeState: swarm.LocalNodeStateInactive}, Labels: []string{}, SecurityOptions: []string{}, Warnings: []string{},
	}
	if daemonState(tx).Rootless {
		i.SecurityOptions = []string{"name=rootless"}
	}
	for _, c := range containers.All(tx) {
		switch {
		case c.Status == container.StatePaused:
			i.ContainersPaused++
		case c.running():
			i.ContainersRunning++
		default:
			i.ContainersStopped++
		}
	}
	return call.JSON(http.StatusOK, i)
}

// leaveSwarm is served because cleanup code leaves a swarm just in case, and
// expects this answer where there is none.
func leaveSwarm(*service.Call) error {
	return service.Errorf(http.StatusServiceUnavailable, "This node is not part of a swarm")
}

// inspectPlugin is served because "docker inspect" tries it for a name that
// nothing else has, and says "No such object" only after a 404.
func inspectPlugin(call *service.Call) error {
	return refusal.NotFound("plugin %q not found", call.Param("name"))
}
