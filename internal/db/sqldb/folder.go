package sqldb

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/datafolder"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

const (
	// maxFolders is how many cached data folders an engine keeps.
	maxFolders = 8
	// folderMount is where a server finds the cached folder.
	folderMount = "/zukhruf-cached-data"
	// initFolder holds the init scripts that an image runs on its first boot.
	initFolder = "/docker-entrypoint-initdb.d"
)

// InitScriptPrefix starts the name of an init script that a dialect adds. Such
// a script changes only the data folder, so the folder can still be cached.
const InitScriptPrefix = "00-zukhruf-"

// listInitScripts prints the names of the init scripts that came with the
// image.
const listInitScripts = `ls -A "$ZUKHRUF_ROOT"` + initFolder + ` 2>/dev/null | grep -v '^` + InitScriptPrefix + `' || true`

// restoreScript copies the cached folder to $1, runs the script $2 in the copy,
// and then runs the image's entrypoint. It skips the copy if the image has init
// scripts, since they may write outside the data folder, or if the volume is
// empty because it was pruned at the last moment. The entrypoint then
// initialises the server as usual.
const restoreScript = `set -e
cached=$ZUKHRUF_ROOT` + folderMount + ` data=$ZUKHRUF_ROOT$1
if [ -n "$(ls -A "$cached/")" ] && [ -z "$(` + listInitScripts + `)" ]; then
	mkdir -p "$data"
	cp -a "$cached/." "$data"
	(cd "$data" && eval "$2")
fi
shift 2
exec "$@"`

// cachesFolder reports whether the server can boot from a cached data folder.
// The image must have the official images' entrypoint, which uses an
// initialised folder as it is. It must also start as root, because root owns a
// new volume and a tmpfs.
func (s *serverSpec) cachesFolder(c Config) bool {
	image := c.Inspected.Config
	if s.dialect.Folder == nil || image == nil || s.engine.Kubernetes() { // a cluster has no volumes of ours
		return false
	}
	if s.engine.Local() { // on Windows a server can be neither given a link nor stopped by a signal
		return runtime.GOOS != "windows"
	}
	user, _, _ := strings.Cut(image.User, ":")
	return slices.Contains([]string{"", "root", "0"}, user) && c.hasOfficialEntrypoint()
}

// folderKey names the folder that a server with these options would initialise.
// The key is a stored format: a new input must add nothing to the hashed text
// when it is empty.
func (s *serverSpec) folderKey(c Config, o container.Options) string {
	var files []string
	for _, f := range o.Files {
		files = append(files, fmt.Sprintf("{%s %v %v %s %v%s}", f.Target, f.Content, f.FS, f.Source, f.Mode, f.Owner))
	}
	// On the containerd image store, an image's platforms share its id.
	platform := cmp.Or(o.Platform, os.Getenv(engine.PlatformVariable))
	text := fmt.Appendf(nil, "%q %q %q %q %v%s", c.Inspected.ID, o.Command, o.Env, s.dialect.Folder.Path, files, platform)
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}

// initScripts caches, by folder key, whether an image has init scripts.
var initScripts sync.Map

// hasInitScripts runs a container of the image to look for init scripts. That
// costs little compared with the initialisation, which follows whatever the
// answer.
func (s *serverSpec) hasInitScripts(ctx context.Context, key string, o container.Options) (bool, error) {
	if s.engine.Local() {
		return false, nil
	}
	if has, known := initScripts.Load(key); known {
		return has.(bool), nil
	}
	names, err := container.Run(ctx, s.owner, s.engine, container.Options{
		Image: o.Image, Platform: o.Platform, Files: o.Files, Mounts: o.Mounts, Entrypoint: []string{"sh", "-c", listInitScripts},
	})
	if err == nil {
		initScripts.Store(key, names != "")
	}
	return names != "", err
}

// serveFromFolder starts a server on a copy of the cached data folder, and
// fills the cache first if necessary. The server still has that folder's
// password. An image with init scripts is started without the cache, and with
// password.
func (s *serverSpec) serveFromFolder(ctx context.Context, c Config, o container.Options, password string) (*container.Service, error) {
	key := s.folderKey(c, o)
	guard := s.guard("data folders")
	release, err := guard.Hold(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	folder, err := datafolder.Find(ctx, s.engine, key)
	missing := err == nil && folder == nil
	if missing {
		if has, err := s.hasInitScripts(ctx, key, o); err != nil {
			return nil, err
		} else if has {
			release()
			return s.serve(ctx, o, password)
		}
		folder, err = s.fillFolder(ctx, key, c, o)
	}
	if err != nil {
		return nil, fmt.Errorf("the cached data folder: %w", err)
	}
	server.WrapEntrypoint(&o, c.Inspected, "sh", "-c", restoreScript, "restore", s.dialect.Folder.Path, s.dialect.Folder.Renew())
	o.Mounts = append(slices.Clone(o.Mounts), container.Mount{Source: folder.Volume, Target: folderMount, ReadOnly: true})
	service, err := s.serve(ctx, o, folder.Password)
	if release(); missing {
		guard.TryEvict(func() error { return s.evictFolders(ctx) })
	}
	return service, err
}

// fillFolder runs a server once to initialise a volume. It holds a lock, so
// that processes that arrive together initialise only one.
func (s *serverSpec) fillFolder(ctx context.Context, key string, c Config, o container.Options) (folder *datafolder.Folder, err error) {
	unlock, err := state.Lock(ctx, "the data folder "+key+" on "+s.engine.Info().ID)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if folder, err := datafolder.Find(ctx, s.engine, key); folder != nil || err != nil {
		return folder, err
	}
	image := datafolder.Image{Name: o.Image, ID: c.Inspected.ID, Build: c.Inspected.Config.Labels[label.Build]}
	draft, err := datafolder.Begin(ctx, s.engine, key, image, NewPassword())
	if err != nil {
		return nil, err
	}
	// Registered before the container's cleanup, so that it runs after it.
	s.owner.OnEnd("a half-made data folder", func(ctx context.Context, end fixture.Ending) error {
		if folder != nil && folder.Volume == draft.Volume || end.Keep() {
			return nil
		}
		return draft.Remove(ctx)
	})
	o.Tmpfs = maps.Clone(o.Tmpfs)
	delete(o.Tmpfs, s.dialect.Folder.Path)
	o.Mounts = append(slices.Clone(o.Mounts), container.Mount{Source: draft.Volume, Target: s.dialect.Folder.Path})
	service, err := s.serve(ctx, o, draft.Password)
	if err != nil {
		return nil, err
	}
	if err := service.Kill(ctx, "TERM"); err != nil {
		return nil, err
	}
	if code, err := service.Wait(ctx); err != nil {
		return nil, err
	} else if code != 0 {
		return nil, fmt.Errorf("the server that initialised it exited with code %d when asked to stop", code)
	}
	if err := service.Cleanup(ctx); err != nil {
		return nil, err
	}
	return draft.Complete(ctx)
}

// evictFolders keeps the newest maxFolders usable folders. It removes the older
// ones, those whose maker died, and those whose image is gone. The engine
// refuses to remove one that a container has mounted.
func (s *serverSpec) evictFolders(ctx context.Context) error {
	folders, err := datafolder.List(ctx, s.engine)
	slices.SortFunc(folders, func(a, b *datafolder.Folder) int { return b.Created.Compare(a.Created) })
	kept := 0
	for _, folder := range folders {
		if folder.Ready && kept < maxFolders && !folder.Orphaned(ctx) {
			kept++
		} else {
			err = errors.Join(err, folder.Remove(ctx))
		}
	}
	return err
}
