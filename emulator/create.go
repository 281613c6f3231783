package emulator

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func createContainer(call *service.Call) error {
	var request container.CreateRequest
	if err := decode(call, &request); err != nil {
		return err
	}
	if len(call.Body) == 0 {
		return refusal.Invalid("invalid JSON: EOF")
	} else if request.Config == nil {
		return refusal.Invalid("config cannot be empty in order to create a container")
	}
	if request.HostConfig == nil {
		request.HostConfig = &container.HostConfig{}
	}
	host := request.HostConfig
	older := func(version string) bool { return apiBefore(call, version) }
	platform, err := spec.ParsePlatform(call.Query().Get("platform"))
	if err := cmp.Or(err, spec.ValidateVersion(host, older), spec.Validate(request.Config, host)); err != nil {
		return err
	}
	warnings := spec.Warnings(host, older)
	spec.DefaultHost(host)
	if older("1.52") {
		moved, err := spec.MoveLegacyMAC(call.Body, &request)
		if err != nil {
			return err
		}
		warnings = append(warnings, moved...)
	}
	if err := spec.RefuseInterfaceSysctls(host); err != nil && !older("1.48") {
		return err
	}

	return mutateAndReply(call, http.StatusCreated, func(tx *service.Tx) (created container.CreateResponse, err error) {
		image, err := imageToRun(tx, request.Config, platform)
		if err != nil {
			return created, err
		}
		if platform == "" && !spec.SamePlatform(image.Platform, hostPlatform) {
			warnings = append(warnings, fmt.Sprintf("The requested image's platform (%s) does not match the detected "+
				"host platform (%s) and no specific platform was requested", image.Platform, hostPlatform))
		}
		c, err := newContainer(tx, call.Query().Get("name"), request, image)
		if err != nil {
			return created, err
		}
		c.save(tx)
		c.emit(tx, events.ActionCreate)
		call.Annotate("containerId", c.ID)
		return container.CreateResponse{ID: c.ID, Warnings: warnings}, nil
	})
}

func imageToRun(tx *service.Tx, config *container.Config, platform string) (imageRecord, error) {
	if config.Image == "" {
		return imageRecord{}, cmp.Or(spec.Merge(config, &container.Config{}), refusal.NotModelled("a container with no image"))
	}
	image, err := findImage(tx, config.Image)
	if err == nil && platform != "" && !spec.SamePlatform(image.Platform, platform) {
		err = refusal.NotFound("image with reference %s was found but does not provide the specified platform (%s)", config.Image, platform)
	}
	return image, err
}

func newContainer(tx *service.Tx, name string, request container.CreateRequest, image imageRecord) (c containerRecord, err error) {
	pools := func(ref string) []network.IPAMConfig {
		n, _ := findNetwork(tx, ref) // it need not exist until the start
		return n.IPAM.Config
	}
	if err := cmp.Or(
		spec.ValidateNetworking(request.NetworkingConfig, pools),
		resolveSharedNamespaces(tx, request.HostConfig),
		spec.Merge(request.Config, &image.Config),
		spec.ValidateLogging(request.HostConfig.LogConfig),
	); err != nil {
		return c, err
	}
	c = containerRecord{
		ID: newContainerID(tx), Status: container.StateCreated, Created: tx.Now(),
		ImageID: image.ID, Program: image.Program, Config: request.Config, Host: request.HostConfig,
	}
	if c.Name, err = checkName(tx, cmp.Or(name, defaultName(c.ID))); err != nil {
		return c, err
	}
	if err := spec.ValidateSecurity(c.Host.SecurityOpt); err != nil {
		return c, err
	} else if len(c.Host.Links) > 0 {
		return c, refusal.NotModelled("HostConfig.Links")
	}
	c.Config.Hostname = cmp.Or(c.Config.Hostname, shortID(c.ID))
	c.Endpoints = initialEndpoints(tx, c, request.NetworkingConfig)
	c.Mounts, err = mountsOf(tx, c)
	return c, err
}

// resolveSharedNamespaces gives the full id to each mode of the form
// container:name. Only the network's container may still be missing.
func resolveSharedNamespaces(tx *service.Tx, h *container.HostConfig) error {
	resolve := func(mode *string) error {
		ref, shared := strings.CutPrefix(*mode, "container:")
		if !shared {
			return nil
		}
		other, err := findContainer(tx, ref)
		if err != nil {
			return refusal.Invalid("%v", err)
		}
		*mode = "container:" + other.ID
		return nil
	}
	_ = resolve((*string)(&h.NetworkMode))
	return cmp.Or(resolve((*string)(&h.IpcMode)), resolve((*string)(&h.PidMode)))
}

func defaultName(id string) string { return "mockingbird_" + shortID(id) }
