package emulator

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// Image is a program, and the defaults that a Dockerfile would give it.
type Image struct {
	// Program runs the image's containers. With none, they are scripted.
	Program Program

	// Entrypoint and Cmd are the default command. With neither, an image that
	// has a program gets its repository's last element, as "app" for "acme/app:1".
	Entrypoint, Cmd []string

	Env              []string // "KEY=value"
	Labels           map[string]string
	User, WorkingDir string
	ExposedPorts     []string // "80" or "53/udp"
	Volumes          []string // paths that get an anonymous volume
	StopSignal       string
	Healthcheck      *container.HealthConfig
	Platform         string // default linux/amd64
}

const (
	hostPlatform = "linux/amd64"
	// stockProgram names the [Stock] program. Other programs are named by their
	// image's reference, which cannot have parentheses.
	stockProgram = "(stock)"
)

// presetCreationTime is the creation time of the images and networks that are not made by
// a request.
var presetCreationTime = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

type imageRecord struct {
	ID       string           `json:"id"`
	Tags     []string         `json:"tags"`    // as the engine shows them: "app:1"
	Digests  []string         `json:"digests"` // "app@sha256:…"
	Platform string           `json:"platform"`
	Program  string           `json:"program,omitempty"`
	Config   container.Config `json:"config"`
	Created  time.Time        `json:"created"`
	Tagged   time.Time        `json:"tagged,omitzero"`
}

var (
	images       = service.NewCollection[imageRecord]("docker-images")
	imagesByName = images.Index(func(i imageRecord) []string { return slices.Concat(i.Tags, i.Digests) })
)

func (i imageRecord) emit(tx *service.Tx, action events.Action, id, name string) {
	emit(tx, event{Type: events.ImageEventType, Action: action, ID: id, Labels: i.Config.Labels, Details: []string{"name", name}})
}

// canonicalName returns a reference as the engine shows it: without the default
// registry, and with a digest or else a tag.
func canonicalName(named reference.Named) string {
	if digested, ok := named.(reference.Digested); ok {
		return reference.FamiliarName(named) + "@" + digested.Digest().String()
	}
	return reference.FamiliarString(reference.TagNameOnly(named))
}

func parseReference(text string) (reference.Named, error) {
	named, err := reference.ParseNormalizedNamed(text)
	if err != nil {
		return nil, refusal.Invalid("%v", err)
	}
	return named, nil
}

// repositoryOf takes the tag or digest off a reference.
func repositoryOf(name string) string {
	name, _, _ = strings.Cut(name, "@")
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, '/') {
		return name[:colon]
	}
	return name
}

func findImage(tx *service.Tx, ref string) (imageRecord, error) {
	image, _, err := resolveImage(tx, ref)
	return image, err
}

// resolveImage also returns the name that ref stands for, or "" if it is an id or a prefix of one.
func resolveImage(tx *service.Tx, ref string) (image imageRecord, name string, err error) {
	if image, ok := imagesByName.Get(tx, ref); ok {
		return image, ref, nil
	}
	parsed, err := reference.ParseAnyReference(ref)
	if err != nil {
		return image, "", refusal.Invalid("%v", err)
	}
	name = parsed.String()
	if named, ok := parsed.(reference.Named); ok {
		name = canonicalName(named)
		if image, ok := imagesByName.Get(tx, name); ok {
			return image, name, nil
		}
	}
	if digits := strings.TrimPrefix(ref, "sha256:"); len(digits) >= 4 {
		for _, candidate := range images.Prefix(tx, "sha256:"+digits) {
			if image.ID != "" {
				return image, "", refusal.NotFound("ambiguous reference")
			}
			image = candidate
		}
	}
	if image.ID == "" {
		return image, "", refusal.NotFound("No such image: %s", name)
	}
	return image, "", nil
}

// registryImage returns what a registry would hold under name. Its ids follow
// from the name, so that they are the same in every namespace and run.
func registryImage(name, platform, program string, config container.Config) imageRecord {
	image := imageRecord{ID: "sha256:" + stableID(name+" "+platform), Platform: platform, Program: program, Config: config, Created: presetCreationTime}
	if strings.Contains(name, "@") {
		image.Digests = []string{name}
	} else {
		image.Tags, image.Digests = []string{name}, []string{repositoryOf(name) + "@" + image.ID}
	}
	return image
}

func (s *sharedConfig) loadImages(given map[string]Image) error {
	s.images, s.programs = map[string]imageRecord{}, map[string]Program{stockProgram: Stock}
	for _, ref := range slices.Sorted(maps.Keys(given)) {
		if err := s.loadImage(ref, given[ref]); err != nil {
			return fmt.Errorf("image %q: %w", ref, err)
		}
	}
	return nil
}

func (s *sharedConfig) loadImage(ref string, image Image) error {
	named, err := parseReference(ref)
	if err != nil {
		return err
	}
	name := canonicalName(named)
	if _, repeated := s.images[name]; repeated {
		return fmt.Errorf("another image is also %s", name)
	}
	config, err := image.config()
	platform, platformErr := spec.ParsePlatform(cmp.Or(image.Platform, hostPlatform))
	if err := cmp.Or(err, platformErr); err != nil {
		return err
	}
	var program string
	if image.Program != nil {
		program, s.programs[name] = name, image.Program
		if len(config.Entrypoint)+len(config.Cmd) == 0 {
			config.Cmd = []string{path.Base(named.Name())}
		}
	}
	s.images[name] = registryImage(name, platform, program, config)
	return nil
}

func (i Image) config() (container.Config, error) {
	c := container.Config{
		Entrypoint: slices.Clone(i.Entrypoint), Cmd: slices.Clone(i.Cmd), Env: slices.Clone(i.Env), Labels: maps.Clone(i.Labels),
		User: i.User, WorkingDir: i.WorkingDir, StopSignal: i.StopSignal, ExposedPorts: network.PortSet{}, Volumes: map[string]struct{}{},
	}
	if i.Healthcheck != nil {
		c.Healthcheck = new(*i.Healthcheck)
	}
	for _, text := range i.ExposedPorts {
		port, err := network.ParsePort(text)
		if err != nil {
			return c, err
		}
		c.ExposedPorts[port] = struct{}{}
	}
	for _, target := range i.Volumes {
		c.Volumes[target] = struct{}{}
	}
	return c, spec.ValidateConfig(&c)
}

func (s *sharedConfig) addImages(tx *service.Tx) {
	for _, name := range slices.Sorted(maps.Keys(s.images)) {
		images.Put(tx, s.images[name].ID, s.images[name])
	}
}

// withTag applies a "tag" parameter, which can also be a digest.
func withTag(repository, tag string) (reference.Named, error) {
	named, err := parseReference(strings.TrimSuffix(repository, ":"))
	switch {
	case err != nil || tag == "":
		return named, err
	case strings.HasPrefix(tag, "sha256:") || strings.HasPrefix(tag, "sha512:"):
		return parseReference(named.Name() + "@" + tag)
	}
	if _, digested := named.(reference.Digested); digested {
		return named, nil // a digest overrules a tag
	}
	if named, err = reference.WithTag(reference.TrimNamed(named), tag); err != nil {
		return nil, refusal.Invalid("%v", err)
	}
	return named, nil
}

// storeImage stores an image, merging its names with those that it already has.
// It removes these names from any other image.
func storeImage(tx *service.Tx, image imageRecord) {
	names := slices.Concat(image.Tags, image.Digests)
	for _, name := range names {
		if other, ok := imagesByName.Get(tx, name); ok && other.ID != image.ID {
			images.Put(tx, other.ID, other.without(name))
		}
	}
	if old, ok := images.Get(tx, image.ID); ok {
		image.Tags, image.Digests = unique(slices.Concat(old.Tags, image.Tags)), unique(slices.Concat(old.Digests, image.Digests))
	}
	image.Tagged = tx.Now()
	images.Put(tx, image.ID, image)
}

// without returns the image without this tag or digest. Removing a repository's
// last tag removes its digests too.
func (i imageRecord) without(name string) imageRecord {
	sameRepository := func(other string) bool { return repositoryOf(other) == repositoryOf(name) }
	byDigest := strings.Contains(name, "@")
	i.Tags = slices.DeleteFunc(slices.Clone(i.Tags), func(tag string) bool { return tag == name || byDigest && sameRepository(tag) })
	if !slices.ContainsFunc(i.Tags, sameRepository) {
		i.Digests = slices.DeleteFunc(slices.Clone(i.Digests), sameRepository)
	}
	return i
}
