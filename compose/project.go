package compose

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/moby/moby/api/types/image"
	"golang.org/x/sync/errgroup"

	"github.com/zukhruf-testing/zukhruf/docker"
)

// project is a stack on its way up.
type project struct {
	Options
	group *docker.Group
	dir   string // the folder of the first file, which holds .env
	model object // what Compose has made of the user's files, changed by isolate

	unawaited []string // the running services that may be jobs, once start has returned
}

// container is one replica of a service.
type container struct {
	*docker.Container
	service string
	number  int
}

// load has Compose resolve the user's files into one model, and makes that the test's own.
// So include, extends, profiles, variables and relative paths mean what they do to the user.
func load(ctx context.Context, g *docker.Group, o Options) (*project, error) {
	dir, err := projectDir(o)
	if err != nil {
		return nil, err
	}
	p := &project{Options: o, group: g, dir: dir}
	args := []string{"compose", "--project-name=" + g.Name}
	for _, file := range o.Files {
		args = append(args, "--file="+file)
	}
	for _, profile := range o.Profiles {
		args = append(args, "--profile="+profile)
	}
	args = slices.Concat(args, []string{"config", "--format=json", "--output=" + p.file(), "--"}, o.Services)
	if _, err := g.CLI(ctx, docker.CLICommand{Args: args, Env: o.Env}); err != nil {
		if _, missing := g.CLI(ctx, docker.CLICommand{Args: []string{"compose", "version"}}); missing != nil && ctx.Err() == nil {
			return nil, fmt.Errorf("docker compose is not installed, or does not work: %w", missing)
		}
		return nil, fmt.Errorf("docker compose config: %w", err)
	}
	text, err := os.ReadFile(p.file())
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&p.model); err != nil {
		return nil, fmt.Errorf("reading the output of docker compose config: %w", err)
	}
	if err := p.check(); err != nil {
		return nil, err
	}
	p.reportInputs()
	p.isolate()
	return p, nil
}

// projectDir finds the project's folder as Compose does. The model does not name it.
func projectDir(o Options) (string, error) {
	files, given := o.Env["COMPOSE_FILE"]
	if !given {
		files = os.Getenv("COMPOSE_FILE")
	}
	if all := slices.Concat(o.Files, filepath.SplitList(files)); len(all) > 0 {
		return filepath.Abs(filepath.Dir(all[0]))
	}
	return nearestDirWith("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
}

// nearestDirWith returns the working directory or the nearest folder above it that has one
// of these files. If none has, it returns the working directory.
func nearestDirWith(names ...string) (string, error) {
	start, err := os.Getwd()
	for dir, below := start, ""; err == nil && dir != below; dir, below = filepath.Dir(dir), dir {
		for _, name := range names {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return dir, nil
			}
		}
	}
	return start, err
}

func (p *project) check() (err error) {
	services := p.services()
	if len(services) == 0 {
		return errors.New("the files have no service to start; if all have profiles, set Options.Profiles")
	}
	for _, name := range slices.Concat(p.Jobs, slices.Collect(maps.Keys(p.Ready))) {
		if services[name] == nil {
			err = errors.Join(err, fmt.Errorf("Options.Jobs or Options.Ready names %q, which is not among the services %q", name, slices.Sorted(maps.Keys(services))))
		}
	}
	if p.ReadyTimeout < 0 {
		err = errors.Join(err, fmt.Errorf("Options.ReadyTimeout is negative (%v)", p.ReadyTimeout))
	}
	for name, service := range services {
		for _, key := range []string{"provider", "models", "pre_start"} {
			if service[key] != nil {
				err = errors.Join(err, fmt.Errorf("service %s: %s is not supported, because what it creates could not be cleaned up", name, key))
			}
		}
	}
	return err
}

func (p *project) services() map[string]object { return p.model.children("services") }

func (p *project) file() string { return filepath.Join(p.group.Dir, "compose.json") }

// compose runs a Compose command on the model as it is now.
func (p *project) compose(ctx context.Context, c docker.CLICommand) error {
	text, err := json.Marshal(p.model)
	if err != nil {
		return err
	}
	if err := os.WriteFile(p.file(), text, 0o600); err != nil {
		return err
	}
	verb := c.Args[0]
	// Compose still reads the project's .env, for secrets and configs that name a variable.
	c.Args = append([]string{"compose", "--project-name=" + p.group.Name, "--project-directory=" + p.dir, "--file=" + p.file(), "--ansi=never", "--progress=plain"}, c.Args...)
	c.Env = p.Env
	if _, err := p.group.CLI(ctx, c); err != nil {
		return fmt.Errorf("docker compose %s: %w", verb, err)
	}
	return nil
}

// create gets the images, and creates everything without starting it.
func (p *project) create(ctx context.Context) ([]container, error) {
	if slices.ContainsFunc(slices.Collect(maps.Values(p.services())), func(s object) bool { return s["build"] != nil }) {
		if err := p.compose(ctx, docker.CLICommand{Args: []string{"build"}, Builds: true}); err != nil {
			return nil, err
		}
	}
	images, err := p.pull(ctx)
	if err != nil {
		return nil, err
	}
	copies, err := p.replaceDataFolders(images)
	if err != nil {
		return nil, err
	}
	if err := p.compose(ctx, docker.CLICommand{Args: []string{"create", "--no-build"}, Creates: true}); err != nil {
		return nil, err
	}
	containers, err := p.containers(ctx)
	if err != nil {
		return nil, err
	}
	return containers, p.fillVolumes(ctx, copies, containers)
}

// pull returns each service's image. It pulls the missing ones itself, because Compose would
// neither use the mirrors nor take turns with other tests.
func (p *project) pull(ctx context.Context) (map[string]*image.InspectResponse, error) {
	images := map[string]*image.InspectResponse{}
	pulls, ctx := errgroup.WithContext(ctx)
	for name, service := range p.services() {
		found := new(image.InspectResponse)
		images[name] = found
		pulls.Go(func() (err error) {
			if service.text("pull_policy") == "never" {
				*found, err = p.group.InspectImage(ctx, service.text("image"))
			} else {
				*found, err = p.group.Pull(ctx, service.text("image"), service.text("platform"))
			}
			if err != nil {
				return fmt.Errorf("service %s: %w", name, err)
			}
			return nil
		})
	}
	return images, pulls.Wait()
}

// containers returns the stack's containers, with each service's replicas in order.
func (p *project) containers(ctx context.Context) ([]container, error) {
	handles, err := p.group.Containers(ctx)
	if err != nil {
		return nil, err
	}
	var all []container
	for _, handle := range handles {
		found, err := handle.Inspect(ctx)
		if err != nil {
			return nil, err
		}
		number, _ := strconv.Atoi(found.Config.Labels["com.docker.compose.container-number"]) // it only orders replicas
		all = append(all, container{handle, found.Config.Labels["com.docker.compose.service"], number})
	}
	slices.SortStableFunc(all, func(a, b container) int { return a.number - b.number })
	return all, nil
}
