package docker

import (
	"strings"
	"testing"

	core "github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
)

// Local says how a server runs as a process of this machine, from an installed
// program. Programs and Script are required.
//
// Of the other [Options], a local server has the Command, Name, Env, Labels,
// Secrets, ports and checks. Each Tmpfs target is a folder under $ZUKHRUF_ROOT.
// The rest describe only a container, and are ignored.
type Local struct {
	// Programs are the names that the server's program may have, the preferred one
	// first. It is looked for on PATH, and then where package managers put programs.
	Programs []string
	// VersionArgs make the program print its version. The default is --version.
	VersionArgs []string
	// Product, if set, must be in what it then prints. That rules out a fork which is
	// installed under the same name.
	Product string
	// Tools are the other programs that the server's scripts run. They must be installed
	// too, and are on the scripts' PATH.
	Tools []string

	// Images are the official images that the program can stand in for, such as "redis".
	// Options.Image must be one of them. If its tag starts with a version, the program must
	// have the same major version.
	Images []string
	// AnyVersion lifts that rule. Set it when Options.Image is only a package's default,
	// which the test did not ask for.
	AnyVersion bool

	// Script is a sh script that ends by executing the server. $0 is the program's path,
	// and "$@" is Options.Command. The server must listen on 127.0.0.1:$ZUKHRUF_PORT in
	// place of Options.Port, and on $ZUKHRUF_PORT_9000 in place of a further port 9000.
	//
	// It starts in $ZUKHRUF_ROOT, a private folder that is removed with the server. If the
	// test runs as root, it runs as the user nobody. Commands on the server, such as a
	// lease's scripts, have the same folder, user and variables. They run on this machine,
	// so they must keep to that folder and those ports.
	Script string
	// Env is added to Options.Env. $ZUKHRUF_ROOT and the ports' variables are expanded in
	// its values.
	Env map[string]string
	// Ports are added to Options.Ports. They are for ports that a container keeps to itself,
	// but that must not clash with another server's on this machine.
	Ports []string
}

func (l *Local) inner() *core.Local {
	if l == nil {
		return nil
	}
	return &core.Local{
		Search: local.Search{
			Names: l.Programs, VersionArgs: l.VersionArgs, Tools: l.Tools, Images: l.Images,
			Foreign: func(versionText string) bool { return !strings.Contains(versionText, l.Product) },
		},
		AnyVersion: l.AnyVersion, Script: l.Script, Env: l.Env, Ports: l.Ports,
	}
}

// For returns the engine for a server with these options. That is [Default],
// unless o.Local is set and either ZUKHRUF_TESTING_ENGINE is "local", or nobody has
// chosen an engine and none is at the default socket. It is then the local engine,
// which runs only such servers.
func For(t testing.TB, o Options) *Engine {
	t.Helper()
	if o.Local == nil {
		return Default(t)
	}
	return &Engine{engine.RefTo(acquire.Do(t, "", core.EngineForServers))}
}

// IsLocal reports whether the engine runs servers as processes of this machine.
// Such a server cannot be paused, restarted, reached from a container, or have
// files copied to or from it.
func (e *Engine) IsLocal() bool { return e.inner().Local() }
