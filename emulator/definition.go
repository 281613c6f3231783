package emulator

import (
	"encoding/json"
	"net/http"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func (s *setup) definition() service.Definition {
	return service.Definition{
		Name:        "docker",
		Version:     apiVersion,
		Routes:      routes(),
		AdminRoutes: adminRoutes(),
		Collections: []service.AnyCollection{containers, images, volumes, networks, execs, logs, files, eventLog, daemons},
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
			engineOf(tx).setup = s
			addPredefinedNetworks(tx)
			s.addImages(tx)
			return nil
		},
		Resume: func(tx *service.Tx) error {
			engineOf(tx).setup = s
			for _, c := range containers.All(tx) {
				if c.running() && !c.scripted() {
					c.StopAsked, c.RestartAsked = true, false
					exit(tx, c, killedCode)
				}
			}
			return nil
		},
		Prepare:    prepare,
		WriteError: writeError,
	}
}

func presets() []service.Preset {
	var all []service.Preset
	for _, op := range [][2]string{
		{"create", "ContainerCreate"}, {"start", "ContainerStart"}, {"stop", "ContainerStop"},
		{"kill", "ContainerKill"}, {"remove", "ContainerDelete"},
	} {
		all = append(all, service.Preset{
			Name:        "docker_" + op[0] + "_pre_failure",
			Description: "Answer the next " + op[0] + " with 503, and change nothing",
			Rules: []service.Fault{{
				OperationID: op[1], Count: new(1), Status: http.StatusServiceUnavailable,
				Body: json.RawMessage(`{"message":"Injected failure before mutation"}`),
			}},
		}, service.Preset{
			Name:        "docker_" + op[0] + "_accepted_drop",
			Description: "Accept the next " + op[0] + ", and lose its reply",
			Rules:       []service.Fault{{OperationID: op[1], Count: new(1), Effect: service.EffectAcceptedDrop}},
		})
	}
	return all
}
