package emulator

import (
	"encoding/json"
	"slices"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func (s *sharedConfig) definition() service.Definition {
	return service.Definition{
		Name:        "docker",
		Version:     apiVersion,
		Routes:      routes(),
		AdminRoutes: adminRoutes(),
		Collections: []service.AnyCollection{containers, images, volumes, networks, execs, logs, files, eventLog, daemonRecords},
		Presets:     presets(),
		Actions: []service.Action{{
			Label:      "Complete",
			Collection: containers.Name(),
			Path:       "/docker/containers/{id}/complete",
			Fields:     []service.Field{{Name: "exitCode", Label: "Exit code", Number: true, Default: "0"}},
			When: func(tx *service.Tx, id string) bool {
				c, ok := containers.Get(tx, id)
				return ok && c.running()
			},
		}},
		Init: func(tx *service.Tx) error {
			liveStateOf(tx).shared = s
			addPredefinedNetworks(tx)
			s.addImages(tx)
			return nil
		},
		Resume: func(tx *service.Tx) error {
			liveStateOf(tx).shared = s
			for _, c := range containers.All(tx) {
				if c.running() && !c.scripted() {
					recordFinalExit(tx, c, killedCode)
				}
			}
			return nil
		},
		Prepare:    prepare,
		NotFound:   pageNotFound,
		WriteError: writeError,
	}
}

func presets() []service.Preset {
	all := slices.Concat(
		service.MutationPresets("docker_create", "ContainerCreate"),
		service.MutationPresets("docker_start", "ContainerStart"),
		service.MutationPresets("docker_stop", "ContainerStop"),
		service.MutationPresets("docker_kill", "ContainerKill"),
		service.MutationPresets("docker_remove", "ContainerDelete"),
	)
	for _, preset := range all {
		if rule := &preset.Rules[0]; rule.Status != 0 {
			rule.Body = json.RawMessage(`{"message":"Injected failure before mutation"}`)
		}
	}
	return all
}
