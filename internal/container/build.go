package container

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"strconv"

	"github.com/moby/moby/api/types/build"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/zukhruf-testing/zukhruf/internal/container/dockerfile"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// sentDockerfile is the name of the rewritten Dockerfile in the build context.
const sentDockerfile = ".zukhruf-testing.Dockerfile"

// BuildOptions mirrors docker.BuildOptions, which documents its fields.
type BuildOptions struct {
	Context    fs.FS
	Dockerfile string
	Args       map[string]string
	Target     string
	Platform   string
}

// Image implements docker.Image.
type Image struct {
	Name  string
	owned *ownership
}

// Build builds an image with the engine's classic builder.
func Build(ctx context.Context, owner fixture.Owner, e *engine.Engine, o BuildOptions) (*Image, error) {
	return acquire(ctx, owner, e, "image build", func(a *acquisition) (*Image, error) {
		name := a.run.NewName() + ":latest"
		args := a.engine.Proxies()
		maps.Copy(args, o.Args)
		o.Args = args
		b, err := newBuild(o, name)
		if err != nil {
			return nil, err
		}
		if err := b.prepareDockerfile(ctx, a); err != nil {
			return nil, err
		}
		note, err := a.run.NotePending(a.engine, run.Image, name, a.test)
		if err != nil {
			return nil, err
		}
		a.owned = own(note, func(ctx context.Context) error {
			if err := a.engine.RemoveBuilds(ctx, name); err != nil || note.Stage == run.Pending {
				return err // a build that was cut off may yet add a layer, so its note stays
			}
			return note.Forget()
		})
		defer a.report(func() string { return "building an image" })()
		finished, err := b.send(ctx, a.engine)
		if finished {
			err = errors.Join(err, note.Advance(run.Made))
		}
		return &Image{Name: name, owned: a.owned}, err
	})
}

// Cleanup implements docker.Image.Cleanup.
func (i *Image) Cleanup(ctx context.Context) error { return i.owned.remove(ctx) }

type imageBuild struct {
	name       string
	options    client.ImageBuildOptions
	files      []packedFile
	dockerfile *dockerfile.File
	platform   *ocispec.Platform
}

func newBuild(o BuildOptions, name string) (*imageBuild, error) {
	if o.Context == nil {
		return nil, errors.New(`BuildOptions.Context is required, such as os.DirFS(".")`)
	}
	platform, err := engine.Platform(o.Platform)
	if err != nil {
		return nil, err
	}
	file := path.Clean(cmp.Or(o.Dockerfile, "Dockerfile"))
	text, err := fs.ReadFile(o.Context, file)
	if err != nil {
		return nil, fmt.Errorf("reading the Dockerfile: %w", err)
	}
	parsed, err := dockerfile.Parse(string(text), o.Target, o.Args)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	ignored, err := readIgnored(o.Context, file)
	if err != nil {
		return nil, fmt.Errorf("reading .dockerignore: %w", err)
	}
	b := &imageBuild{name: name, dockerfile: parsed, platform: platform, options: client.ImageBuildOptions{
		Tags: []string{name}, Dockerfile: sentDockerfile, Target: o.Target, BuildArgs: map[string]*string{},
		Remove: true, ForceRemove: true, Version: build.BuilderV1,
		// With the cache, a build could reuse another build's layers for ONBUILD steps, and
		// its cleanup would remove them.
		NoCache: true,
	}}
	for key, value := range o.Args {
		b.options.BuildArgs[key] = &value
	}
	if platform != nil {
		b.options.Platforms = []ocispec.Platform{*platform}
	}
	b.files = []packedFile{{File: File{Target: "/", FS: o.Context}, leaveOut: ignored, forBuild: true}}
	return b, nil
}

// prepareDockerfile pulls the images that the build needs, and adds the Dockerfile,
// with the labels by which cleanup finds its layers, to the files.
func (b *imageBuild) prepareDockerfile(ctx context.Context, a *acquisition) (err error) {
	images := map[dockerfile.Image]image.InspectResponse{}
	for _, needed := range b.dockerfile.Images {
		platform := b.platform
		// A platform that we cannot parse is left to the builder, which accepts more
		// spellings.
		if own, err := engine.Platform(needed.Platform); needed.Platform != "" && err == nil {
			platform = own
		}
		if images[needed], err = a.engine.EnsureImage(ctx, needed.Name, platform, a.report); err != nil {
			return err
		}
	}
	text := b.dockerfile.Rewrite(func(from dockerfile.Image) dockerfile.Stage {
		base, triggers := images[from], 0
		if base.Config != nil {
			triggers = len(base.Config.OnBuild)
		}
		stage := dockerfile.Stage{Labels: a.run.Labels()}
		stage.Labels[label.Build], stage.Labels[label.Triggered] = b.name, strconv.Itoa(triggers)
		// On the containerd image store, the builder looks only for the engine's own platform unless it is told.
		if b.platform == nil && base.Architecture != "" && !a.engine.Native(base.Architecture) {
			stage.Platform = path.Join(base.Os, base.Architecture, base.Variant)
		}
		return stage
	})
	b.files = append(b.files, plainFiles([]File{
		{Target: sentDockerfile, Content: []byte(text)},
		// The engine drops these two from the context once it has read them.
		{Target: ".dockerignore", Content: []byte(sentDockerfile + "\n.dockerignore\n")},
	})...)
	return nil
}

// send runs the build. finished is true if the engine has certainly stopped working on it.
func (b *imageBuild) send(ctx context.Context, e *engine.Engine) (finished bool, err error) {
	err = sendArchive(b.files, func(archive io.Reader) error {
		reply, err := e.API().ImageBuild(ctx, archive, b.options)
		if err != nil {
			finished = engine.Refused(err)
			// The request's URL holds the arguments, and so any proxy's password.
			if failed, ok := errors.AsType[*url.Error](err); ok {
				return fmt.Errorf("sending the build to the engine: %w", failed.Err)
			}
			return err
		}
		defer reply.Body.Close()
		var output logtail.Buffer
		for messages := json.NewDecoder(reply.Body); ; {
			var message jsonstream.Message
			if err := messages.Decode(&message); errors.Is(err, io.EOF) {
				finished = true
				return nil
			} else if err != nil {
				return err
			}
			if message.Error != nil {
				finished = true
				return errors.New(message.Error.Message + logtail.WithOutput(output.String()))
			}
			_, _ = io.WriteString(&output, message.Stream) // writing to a Tail never fails
		}
	})
	return finished, err
}
