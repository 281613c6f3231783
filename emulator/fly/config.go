package fly

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/distribution/reference"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
)

type rawObject = map[string]json.RawMessage

// config is a machine's configuration. Most of Fly's fields matter only to a
// real machine, so Sent keeps the whole object as the client sent it. The other
// fields are the few that the emulator acts on.
type config struct {
	Image    string            `json:"image"`
	ImageRef imageRef          `json:"image_ref"`
	Metadata map[string]string `json:"metadata,omitempty"`
	Volumes  []string          `json:"volumes,omitempty"` // the mounted volumes: names or ids as sent, and ids once attached
	Sent     rawObject         `json:"sent"`
}

type imageRef struct {
	Registry   string `json:"registry"`
	Repository string `json:"repository"`
	Tag        string `json:"tag,omitempty"`
	Digest     string `json:"digest,omitempty"`
}

var defaultGuest = json.RawMessage(`{"cpu_kind":"shared","cpus":1,"memory_mb":256}`)

func parseConfig(sent rawObject) (config, error) {
	c := config{Sent: sent}
	var mounts []struct{ Volume, Name string }
	var guest *struct {
		CPUs     uint
		MemoryMB uint `json:"memory_mb"`
	}
	for _, field := range []struct {
		name   string
		target any
	}{{"image", &c.Image}, {"metadata", &c.Metadata}, {"mounts", &mounts}, {"guest", &guest}, {"env", new(map[string]string)}} {
		if value, ok := sent[field.name]; ok {
			if err := json.Unmarshal(value, field.target); err != nil {
				return c, refusal.Invalid("invalid config.%s: %w", field.name, err)
			}
		}
	}
	if c.Image == "" {
		return c, refusal.Invalid("config.image is required")
	}
	if len(mounts) > 1 {
		return c, refusal.Invalid("a machine can mount only one volume")
	}
	for _, mount := range mounts {
		c.Volumes = append(c.Volumes, cmp.Or(mount.Volume, mount.Name))
	}
	if guest == nil {
		sent["guest"] = defaultGuest
	}
	delete(sent, "metadata")
	c.ImageRef = parseImage(c.Image)
	return c, nil
}

// parseImage splits an image's name. It asks no registry, so there is a digest
// only if the name has one.
func parseImage(image string) imageRef {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return imageRef{Repository: image}
	}
	ref := imageRef{Registry: reference.Domain(named), Repository: reference.Path(named)}
	if ref.Registry == "docker.io" {
		ref.Registry = "registry-1.docker.io"
	}
	if tagged, ok := reference.TagNameOnly(named).(reference.Tagged); ok {
		ref.Tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		ref.Digest = digested.Digest().String()
	}
	return ref
}

func (c config) unpullable() bool {
	rest, ok := strings.CutPrefix(c.Image, UnpullableImage)
	return ok && (rest == "" || rest[0] == ':' || rest[0] == '@')
}

func (c config) view() rawObject {
	if len(c.Metadata) == 0 {
		return c.Sent
	}
	view := rawObject{}
	maps.Copy(view, c.Sent)
	view["metadata"], _ = json.Marshal(c.Metadata) // strings always encode
	return view
}

func (c config) hasMetadata(wanted map[string]string) bool {
	for key, value := range wanted {
		if got, ok := c.Metadata[key]; !ok || got != value {
			return false
		}
	}
	return true
}

// metadata returns a copy, which is never nil.
func (c config) metadata() map[string]string {
	metadata := make(map[string]string, len(c.Metadata))
	maps.Copy(metadata, c.Metadata)
	return metadata
}
