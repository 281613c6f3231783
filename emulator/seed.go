package emulator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// Seed is state to add to a namespace.
type Seed struct {
	Images     []SeedImage     `json:"images"`
	Containers []SeedContainer `json:"containers"`
	Daemon     *DaemonChange   `json:"daemon"`
}

// SeedImage is an image with no program, whose containers are scripted.
type SeedImage struct {
	ID       string           `json:"id"` // "sha256:" and 64 hexadecimal digits
	Tags     []string         `json:"tags"`
	Platform string           `json:"platform"` // default linux/amd64
	Config   container.Config `json:"config"`
}

// SeedContainer is a scripted container, in any state.
type SeedContainer struct {
	ID    string `json:"id"` // 64 hexadecimal digits
	Name  string `json:"name"`
	Image string `json:"image"` // an image's id, or exactly one of its tags

	Status   container.ContainerState `json:"status"` // default "created"
	ExitCode int                      `json:"exitCode"`

	Labels     map[string]string `json:"labels"`
	Cmd        []string          `json:"cmd"`
	Entrypoint []string          `json:"entrypoint"`
	Env        []string          `json:"env"`
	WorkingDir string            `json:"workingDir"`
	User       string            `json:"user"`

	HostConfig      container.HostConfig      `json:"hostConfig"`
	NetworkSettings container.NetworkSettings `json:"networkSettings"`
	SizeRw          int64                     `json:"sizeRw"`
	SizeRootFs      int64                     `json:"sizeRootFs"`
}

// Seed adds all of s, or nothing. It pulls and starts nothing, and makes no checkpoint.
func (s Scenario) Seed(state Seed) error {
	// Copy the state, because checkpoints keep the records and the caller may
	// change its maps and slices later.
	var own Seed
	text, err := json.Marshal(state)
	if err == nil {
		err = json.Unmarshal(text, &own)
	}
	if err == nil {
		_, err = seed(s.admin.Instance(), own)
	}
	return err
}

type seedTotals struct {
	Images     int `json:"images"`
	Containers int `json:"containers"`
}

func seed(in *service.Instance, s Seed) (totals seedTotals, err error) {
	err = in.Update(func(tx *service.Tx) error {
		for n, image := range s.Images {
			if err := image.add(tx); err != nil {
				return fmt.Errorf("seed: images[%d]: %w", n, err)
			}
		}
		for n, c := range s.Containers {
			if err := c.add(tx); err != nil {
				return fmt.Errorf("seed: containers[%d]: %w", n, err)
			}
		}
		if s.Daemon != nil {
			s.Daemon.apply(tx)
		}
		totals = seedTotals{images.Len(tx), containers.Len(tx)}
		return nil
	})
	return totals, err
}

func (s SeedImage) add(tx *service.Tx) error {
	if digits, ok := strings.CutPrefix(s.ID, "sha256:"); !ok || !validID(digits) {
		return refusal.Invalid("the id must be sha256: and 64 lowercase hexadecimal digits")
	}
	platform, err := spec.ParsePlatform(cmp.Or(s.Platform, hostPlatform))
	if err := cmp.Or(err, spec.ValidateConfig(&s.Config)); err != nil {
		return err
	}
	if _, taken := images.Get(tx, s.ID); taken {
		return refusal.Conflict("the image %s exists", s.ID)
	}
	image, seen := imageRecord{ID: s.ID, Platform: platform, Config: s.Config, Created: tx.Now()}, map[string]bool{}
	for _, tag := range s.Tags {
		named, err := parseReference(tag)
		if err != nil {
			return err
		}
		name := canonicalName(named)
		if _, taken := imagesByName.Get(tx, name); taken || seen[name] {
			return refusal.Conflict("the tag %s is taken", name)
		}
		if seen[name] = true; strings.Contains(name, "@") {
			image.Digests = append(image.Digests, name)
		} else {
			image.Tags = append(image.Tags, name)
		}
	}
	images.Put(tx, image.ID, image)
	return nil
}

func (s SeedContainer) add(tx *service.Tx) (err error) {
	c := containerRecord{
		ID: s.ID, Status: cmp.Or(s.Status, container.StateCreated), ExitCode: s.ExitCode, Created: tx.Now(),
		Host: &s.HostConfig, Ports: s.NetworkSettings.Ports, SizeRw: s.SizeRw, SizeRootFs: s.SizeRootFs,
		Config: &container.Config{
			Image: s.Image, Labels: orEmpty(s.Labels), Cmd: s.Cmd, Entrypoint: s.Entrypoint, Env: s.Env,
			WorkingDir: s.WorkingDir, User: s.User, Hostname: shortID(s.ID),
		},
	}
	if !validID(c.ID) {
		return refusal.Invalid("the id must be 64 lowercase hexadecimal digits")
	} else if min(c.SizeRw, c.SizeRootFs) < 0 {
		return refusal.Invalid("a size must not be negative")
	} else if err := cmp.Or(container.ValidateContainerState(c.Status), spec.ValidateConfig(c.Config)); err != nil {
		return refusal.Invalid("%v", err)
	} else if _, taken := containers.Get(tx, c.ID); taken {
		return refusal.Conflict("the container %s exists", c.ID)
	}
	if c.Name, err = checkName(tx, cmp.Or(s.Name, defaultName(c.ID))); err != nil {
		return err
	}
	image, err := findImage(tx, s.Image)
	if err == nil && s.Image != image.ID && repositoryOf(s.Image) == s.Image {
		err = refusal.NotFound("No such image: %s", s.Image)
	}
	if err != nil {
		return err
	}
	mode := cmp.Or(c.Host.NetworkMode, "default")
	spec.DefaultHost(c.Host)
	c.ImageID, c.Host.NetworkMode = image.ID, mode
	if c.Status != container.StateCreated {
		c.StartedAt = c.Created
	}
	if slices.Contains([]container.ContainerState{container.StateExited, container.StateDead, container.StateRestarting}, c.Status) {
		c.FinishedAt = c.Created
	}
	for _, name := range slices.Sorted(maps.Keys(s.NetworkSettings.Networks)) {
		if settings := s.NetworkSettings.Networks[name]; settings != nil {
			c.Endpoints = append(c.Endpoints, endpoint{Network: name, EndpointSettings: *settings})
		}
	}
	c.save(tx)
	return nil
}
