package fly

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func definition(delay time.Duration) service.Definition {
	l := newLifecycle(delay)
	return service.Definition{
		Name:        "fly",
		Version:     "v1",
		Routes:      routes(l),
		AdminRoutes: []service.Route{{Method: "GET", Path: "/fly/waits", Summary: "Count the blocked waits", Handler: countWaits}},
		Collections: []service.AnyCollection{machines, apps, versions, volumes, secrets, addresses, certificates},
		Timers:      []*service.Timer{l.timer},
		Presets: slices.Concat(
			service.MutationPresets("fly_create", "Machines_create"),
			service.MutationPresets("fly_update", "Machines_update"),
			service.MutationPresets("fly_start", "Machines_start"),
			service.MutationPresets("fly_stop", "Machines_stop"),
			service.MutationPresets("fly_destroy", "Machines_delete"),
			service.MutationPresets("fly_lease", "Machines_create_lease"),
		),
		NotFound:   unknownRoute,
		WriteError: writeError,
	}
}

// routes have the operation ids of Fly's OpenAPI document. One with no handler
// answers 501.
func routes(l *lifecycle) []service.Route {
	const (
		a = "/v1/apps/{app}"
		m = a + "/machines/{machine}"
	)
	r := func(id, method, path, summary string, handler service.Handler) service.Route {
		return service.Route{ID: id, Method: method, Path: path, Summary: summary, Handler: handler}
	}
	return []service.Route{
		r("Apps_list", "GET", "/v1/apps", "List apps", listApps),
		r("Apps_create", "POST", "/v1/apps", "Create an app", createApp),
		r("Apps_show", "GET", a, "Show an app", read(showApp)),
		r("Apps_delete", "DELETE", a, "Delete an app and all that it has", write(http.StatusAccepted, l.deleteApp)),

		r("Machines_list", "GET", a+"/machines", "List an app's machines", read(listMachines)),
		r("Machines_create", "POST", a+"/machines", "Create a machine", write(http.StatusOK, l.create)),
		r("Machines_show", "GET", m, "Show a machine, or one of its versions", readMachine(showMachine)),
		r("Machines_update", "POST", m, "Give a machine a new version", writeLeased(l.update)),
		r("Machines_delete", "DELETE", m, "Destroy a machine", writeLeased(l.destroy)),
		r("Machines_start", "POST", m+"/start", "Start or resume a machine", writeLeased(l.start)),
		r("Machines_stop", "POST", m+"/stop", "Stop a machine", writeLeased(l.stop)),
		r("Machines_restart", "POST", m+"/restart", "Restart a machine", writeLeased(l.restart)),
		r("Machines_suspend", "POST", m+"/suspend", "Suspend a machine", writeLeased(l.suspend)),
		r("Machines_cordon", "POST", m+"/cordon", "Mark a machine as cordoned", writeLeased(cordon(true))),
		r("Machines_uncordon", "POST", m+"/uncordon", "Clear that mark", writeLeased(cordon(false))),
		r("Machines_signal", "POST", m+"/signal", "Signal a machine; SIGKILL stops it", writeMachine(http.StatusOK, l.signal)),
		r("Machines_wait", "GET", m+"/wait", "Wait for a state", wait),
		r("Machines_list_versions", "GET", m+"/versions", "List a machine's versions", readMachine(listVersions)),
		r("Machines_list_events", "GET", m+"/events", "List a machine's events", readMachine(listEvents)),

		r("Machines_show_metadata", "GET", m+"/metadata", "Show the metadata", readMachine(showMetadata)),
		r("Machines_update_metadata", "PATCH", m+"/metadata", "Set and remove several keys", writeMachine(http.StatusNoContent, patchMetadata)),
		r("Machines_get_metadata_key", "GET", m+"/metadata/{key...}", "Show a key", readMachine(showMetadataKey)),
		r("Machines_upsert_metadata", "POST", m+"/metadata/{key...}", "Set a key", writeMachine(http.StatusNoContent, setMetadataKey)),
		r("Machines_delete_metadata", "DELETE", m+"/metadata/{key...}", "Remove a key", writeMachine(http.StatusNoContent, deleteMetadataKey)),

		r("Machines_show_lease", "GET", m+"/lease", "Show the lease", readMachine(showLease)),
		r("Machines_create_lease", "POST", m+"/lease", "Acquire or refresh the lease", writeMachine(http.StatusOK, acquireLease)),
		r("Machines_release_lease", "DELETE", m+"/lease", "Release the lease", releaseLease),

		r("Volumes_list", "GET", a+"/volumes", "List an app's volumes", read(listVolumes)),
		r("Volumes_create", "POST", a+"/volumes", "Create a volume", write(http.StatusOK, createVolume)),
		r("Volumes_get_by_id", "GET", a+"/volumes/{volume}", "Show a volume", read(findVolume)),
		r("Volumes_update", "PUT", a+"/volumes/{volume}", "Change a volume's backup settings", write(http.StatusOK, updateVolume)),
		r("Volumes_extend", "PUT", a+"/volumes/{volume}/extend", "Enlarge a volume", write(http.StatusOK, extendVolume)),
		r("Volume_delete", "DELETE", a+"/volumes/{volume}", "Destroy a volume", write(http.StatusOK, deleteVolume)),

		r("Secrets_list", "GET", a+"/secrets", "List an app's secrets", read(listSecrets)),
		r("Secrets_update", "POST", a+"/secrets", "Set and remove several secrets", write(http.StatusOK, updateSecrets)),
		r("Secret_get", "GET", a+"/secrets/{name}", "Show a secret", read(showSecret)),
		r("Secret_create", "POST", a+"/secrets/{name}", "Set a secret", write(http.StatusOK, setSecret)),
		r("Secret_delete", "DELETE", a+"/secrets/{name}", "Remove a secret", write(http.StatusOK, deleteSecret)),

		r("App_IPAssignments_list", "GET", a+"/ip_assignments", "List an app's addresses", read(listAddresses)),
		r("App_IPAssignments_create", "POST", a+"/ip_assignments", "Assign an address", write(http.StatusOK, assignAddress)),
		r("App_IPAssignments_delete", "DELETE", a+"/ip_assignments/{ip}", "Release an address", write(http.StatusOK, releaseAddress)),

		r("App_Certificates_list", "GET", a+"/certificates", "List an app's certificates", read(listCertificates)),
		r("App_Certificates_create", "POST", a+"/certificates", "Request a certificate", write(http.StatusOK, requestCertificate)),
		r("App_Certificates_acme_create", "POST", a+"/certificates/acme", "Request a certificate", write(http.StatusCreated, requestCertificate)),
		r("App_Certificates_show", "GET", a+"/certificates/{hostname}", "Show a certificate", read(showCertificate)),
		r("App_Certificates_delete", "DELETE", a+"/certificates/{hostname}", "Remove a certificate", write(http.StatusOK, deleteCertificate)),

		r("Platform_regions_get", "GET", "/v1/platform/regions", "List regions", listRegions),
		r("Machines_org_list", "GET", "/v1/orgs/{org}/machines", "List an organization's machines", listOrgMachines),
		r("Volumes_org_list", "GET", "/v1/orgs/{org}/volumes", "List an organization's volumes", listOrgVolumes),

		r("Machines_exec", "POST", m+"/exec", "Run a command", nil),
		r("Machines_list_processes", "GET", m+"/ps", "List processes", nil),
		r("Machines_get_memory", "GET", m+"/memory", "Show the memory limit", nil),
		r("Machines_set_memory_limit", "PUT", m+"/memory", "Set the memory limit", nil),
		r("Machines_reclaim_memory", "POST", m+"/memory/reclaim", "Reclaim memory", nil),
		r("Machines_update_metadata_deprecated", "PUT", m+"/metadata", "The old form of PATCH", nil),
		r("Volumes_list_snapshots", "GET", a+"/volumes/{volume}/snapshots", "List a volume's snapshots", nil),
		r("createVolumeSnapshot", "POST", a+"/volumes/{volume}/snapshots", "Snapshot a volume", nil),
		r("App_Certificates_custom_create", "POST", a+"/certificates/custom", "Upload a certificate", nil),
		r("App_Certificates_check", "POST", a+"/certificates/{hostname}/check", "Check DNS", nil),
		r("App_Certificates_acme_delete", "DELETE", a+"/certificates/{hostname}/acme", "Stop issuing certificates", nil),
		r("App_Certificates_custom_delete", "DELETE", a+"/certificates/{hostname}/custom", "Remove an uploaded certificate", nil),
		r("App_create_deploy_token", "POST", a+"/deploy_token", "Make a deploy token", nil),
		r("Platform_placements_post", "POST", "/v1/platform/placements", "Simulate placements", nil),
	}
}

// unknownRoute answers 501 for the parts of Fly's API that are not modelled at
// all, and 404 for any other path.
func unknownRoute(c *service.Call) error {
	var family string
	switch parts := strings.SplitN(c.Path, "/", 6); {
	case len(parts) < 3 || parts[1] != "v1":
	case parts[2] == "postgres" || parts[2] == "tokens":
		family = parts[2]
	case parts[2] == "apps" && len(parts) > 4 && parts[4] == "secretkeys":
		family = parts[4]
	}
	if family != "" {
		return refusal.NotModelled("the %s API", family)
	}
	return notFound("route")
}
