package docker

import (
	"context"
	"io/fs"
	"testing"

	core "github.com/zukhruf-testing/zukhruf/internal/container"
)

// BuildOptions describes an image to build. Only Context is required.
type BuildOptions struct {
	// Context holds the files, such as os.DirFS("."). Those that its .dockerignore names
	// are left out. As with docker build, they belong to root and keep their modes. Where
	// they have no modes, as in an embed.FS, files get 0644 and folders 0755.
	Context    fs.FS
	Dockerfile string            // its name in Context; default "Dockerfile"
	Args       map[string]string // added to the proxy variables of the Docker CLI's config.json
	// Secrets holds the values for RUN --mount=type=secret, by id. They need BuildKit, and
	// are in no layer. A changed value does not make a cached step run again.
	Secrets  map[string]string
	Target   string // the stage to build; default: the last
	Platform string // such as "linux/amd64"; default: DOCKER_DEFAULT_PLATFORM, or else the engine's
}

// Image is an image that a test has built.
type Image struct {
	Name  string // for Options.Image
	inner *core.Image
}

// Build builds an image from a Dockerfile. Cleanup removes the image.
//
// Where docker buildx is installed, it uses the BuildKit inside this engine, whose cache
// outlasts the image. Otherwise it uses the engine's classic builder with no cache, and a
// feature that needs BuildKit fails the test with an error that names it.
func (e *Engine) Build(t testing.TB, o BuildOptions) *Image {
	t.Helper()
	inner := acquireWith(t, e, core.Build, core.BuildOptions(o))
	return &Image{Name: inner.Name, inner: inner}
}

// Cleanup removes the image early. It may be repeated.
func (i *Image) Cleanup(ctx context.Context) error {
	return i.inner.Cleanup(ctx)
}
