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
	"slices"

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
	Secrets    map[string]string
	Target     string
	Platform   string
}

// Image implements docker.Image.
type Image struct {
	Name  string
	owned *ownership
}

// Build builds an image with BuildKit if it can, and else with the engine's classic builder.
func Build(ctx context.Context, owner fixture.Owner, e *engine.Engine, o BuildOptions) (*Image, error) {
	return acquire(ctx, owner, e, "image build", func(a *acquisition) (*Image, error) {
		if err := e.RefuseOnKubernetes("Engine.Build"); err != nil {
			return nil, err
		}
		name := a.run.NewName() + ":latest"
		b, err := newBuild(o, name)
		if err != nil {
			return nil, err
		}
		text, err := b.prepareDockerfile(ctx, a)
		if err != nil {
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
		for id, c := range b.copies {
			if err := a.labelledCopy(ctx, c.base, c.name, b.labels); err != nil {
				return nil, fmt.Errorf("labelling the base image %s, which has ONBUILD instructions: %w", id, err)
			}
		}
		build := b.runClassic
		if b.buildKit {
			build = b.runBuildx
		}
		finished, err := build(ctx, a.engine, text)
		if finished {
			err = errors.Join(err, note.Advance(run.Made))
		}
		return &Image{Name: name, owned: a.owned}, err
	})
}

// Cleanup implements docker.Image.Cleanup.
func (i *Image) Cleanup(ctx context.Context) error { return i.owned.remove(ctx) }

type imageBuild struct {
	BuildOptions
	name       string
	files      []packedFile
	dockerfile *dockerfile.File
	platform   *ocispec.Platform
	// prepareDockerfile sets these.
	buildKit bool
	labels   map[string]string
	copies   map[string]baseCopy // by the base's id
}

// baseCopy is a base image that needs a labelled copy, and the name for that copy.
type baseCopy struct {
	base image.InspectResponse
	name string
}

func newBuild(o BuildOptions, name string) (*imageBuild, error) {
	if o.Context == nil {
		return nil, errors.New(`BuildOptions.Context is required, such as os.DirFS(".")`)
	}
	platform, err := engine.Platform(o.Platform)
	if err != nil {
		return nil, err
	}
	o.Dockerfile = path.Clean(cmp.Or(o.Dockerfile, "Dockerfile"))
	text, err := fs.ReadFile(o.Context, o.Dockerfile)
	if err != nil {
		return nil, fmt.Errorf("reading the Dockerfile: %w", err)
	}
	ignored, err := readIgnored(o.Context, o.Dockerfile)
	if err != nil {
		return nil, fmt.Errorf("reading .dockerignore: %w", err)
	}
	return &imageBuild{
		BuildOptions: o, name: name, dockerfile: dockerfile.Parse(string(text)), platform: platform,
		copies: map[string]baseCopy{},
		files:  []packedFile{{File: File{Target: "/", FS: o.Context}, leaveOut: ignored, asInSource: true}},
	}, nil
}

// prepareDockerfile chooses the builder, pulls the images that the build needs, and returns
// the Dockerfile to build.
func (b *imageBuild) prepareDockerfile(ctx context.Context, a *acquisition) (string, error) {
	needsBuildKit := b.dockerfile.CheckClassic(b.Args)
	if needsBuildKit != nil {
		needsBuildKit = fmt.Errorf("%s: %w", b.Dockerfile, needsBuildKit)
	} else if len(b.Secrets) > 0 {
		needsBuildKit = errors.New("BuildOptions.Secrets needs BuildKit")
	}
	plan := b.dockerfile.Plan(b.Target, b.argsWithPlatforms(a.engine), true)
	noBuildKit := a.engine.CheckBuildKit(ctx)
	if i := slices.IndexFunc(plan.Images, dockerfile.Image.IsID); i >= 0 && noBuildKit == nil {
		noBuildKit = fmt.Errorf("BuildKit cannot find an image by its id, such as %s; give it a tag", plan.Images[i].Name)
	}
	if b.buildKit = noBuildKit == nil; !b.buildKit {
		if needsBuildKit != nil {
			return "", fmt.Errorf("%w, but %w", needsBuildKit, noBuildKit)
		}
		plan = b.dockerfile.Plan(b.Target, b.Args, false)
	}
	images, err := b.pull(ctx, a, plan.Images)
	if err != nil {
		return "", err
	}
	b.labels = a.run.Labels()
	b.labels[label.Build] = b.name
	text := plan.Rewrite(func(from dockerfile.Image) dockerfile.Stage { return b.stage(a, images[from]) })
	frontend, standard := b.dockerfile.Frontend()
	if !b.buildKit || frontend == "" {
		return text, nil
	}
	// The engine has a release of the standard frontend built in. It serves for a Dockerfile
	// that uses nothing new, and when no registry has the release that was asked for.
	if standard && needsBuildKit == nil {
		return dockerfile.WithoutFrontend(text), nil
	}
	if _, err = a.engine.EnsureImage(ctx, frontend, nil, a.report); err != nil && standard {
		return dockerfile.WithoutFrontend(text), ctx.Err()
	}
	return text, err
}

// argsWithPlatforms returns the build's arguments with those that BuildKit adds.
func (b *imageBuild) argsWithPlatforms(e *engine.Engine) map[string]string {
	args := map[string]string{}
	own := &ocispec.Platform{OS: e.Info().OSType, Architecture: e.Architecture()}
	for prefix, p := range map[string]*ocispec.Platform{"BUILD": own, "TARGET": cmp.Or(b.platform, own)} {
		args[prefix+"OS"], args[prefix+"ARCH"], args[prefix+"VARIANT"] = p.OS, p.Architecture, p.Variant
		args[prefix+"PLATFORM"] = path.Join(p.OS, p.Architecture, p.Variant)
	}
	maps.Copy(args, b.Args)
	return args
}

// pull gets images as containers do, with the mirrors and the progress reports that the
// builder's own pull would lack.
func (b *imageBuild) pull(ctx context.Context, a *acquisition, images []dockerfile.Image) (_ map[dockerfile.Image]image.InspectResponse, err error) {
	found := map[dockerfile.Image]image.InspectResponse{}
	for _, needed := range images {
		platform := b.platform
		// A platform that we cannot parse is left to the builder, which accepts more
		// spellings.
		if own, err := engine.Platform(needed.Platform); needed.Platform != "" && err == nil {
			platform = own
		}
		if found[needed], err = a.engine.EnsureImage(ctx, needed.Name, platform, a.report); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// stage returns what to add to a stage that starts from base.
func (b *imageBuild) stage(a *acquisition, base image.InspectResponse) (stage dockerfile.Stage) {
	// The builder looks only for the engine's own platform unless it is told.
	if b.platform == nil && base.Architecture != "" && !a.engine.Native(base.Architecture) {
		stage.Platform = path.Join(base.Os, base.Architecture, base.Variant)
	}
	// The classic builder makes an image of each step, which cleanup finds by these labels.
	if !b.buildKit {
		stage.Labels = b.labels
		if base.Config != nil && len(base.Config.OnBuild) > 0 {
			if _, ok := b.copies[base.ID]; !ok {
				b.copies[base.ID] = baseCopy{name: a.run.NewName() + ":latest", base: base}
			}
			stage.Base = b.copies[base.ID].name
		}
	}
	return stage
}

// runClassic runs the build with the classic builder. finished is true if the engine has certainly
// stopped working on it.
func (b *imageBuild) runClassic(ctx context.Context, e *engine.Engine, dockerfile string) (finished bool, err error) {
	options := client.ImageBuildOptions{
		Tags: []string{b.name}, Dockerfile: sentDockerfile, Target: b.Target, BuildArgs: map[string]*string{},
		Remove: true, ForceRemove: true, Version: build.BuilderV1,
		// Every layer has this build's labels, so the cache could hold nothing of use.
		NoCache: true,
	}
	args := e.Proxies()
	maps.Copy(args, b.Args)
	for key, value := range args {
		options.BuildArgs[key] = &value
	}
	if b.platform != nil {
		options.Platforms = []ocispec.Platform{*b.platform}
	}
	files := slices.Concat(b.files, plainFiles([]File{
		{Target: sentDockerfile, Content: []byte(dockerfile)},
		// The engine drops these two from the context once it has read them.
		{Target: ".dockerignore", Content: []byte(sentDockerfile + "\n.dockerignore\n")},
	}))
	err = sendArchive(files, func(archive io.Reader) error {
		reply, err := e.API().ImageBuild(ctx, archive, options)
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
			_, _ = io.WriteString(&output, message.Stream) // writing to a Buffer never fails
		}
	})
	return finished, err
}
