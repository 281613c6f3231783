package lease

import (
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/docker"
)

// ImageEnv returns the value that the image gives a variable, or "".
func (c Config) ImageEnv(name string) string {
	if c.Inspected.Config == nil {
		return ""
	}
	for _, variable := range c.Inspected.Config.Env {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// Variable returns the value that Options.Env, or else the image, gives a variable.
func (c Config) Variable(name string) string {
	if value, given := c.Env[name]; given {
		return value
	}
	return c.ImageEnv(name)
}

// ImageCommand returns the image's CMD.
func (c Config) ImageCommand() []string {
	if c.Inspected.Config == nil {
		return nil
	}
	return slices.Clone(c.Inspected.Config.Cmd)
}

// wrapEntrypoint has the container start with wrapper, which must end by
// running the arguments that follow it.
func wrapEntrypoint(o *docker.Options, c Config, wrapper ...string) {
	if o.Entrypoint == nil && c.Inspected.Config != nil {
		o.Entrypoint = c.Inspected.Config.Entrypoint
	}
	if len(o.Command) == 0 { // the engine drops the image's command along with its entrypoint
		o.Command = c.ImageCommand()
	}
	o.Entrypoint = slices.Concat(wrapper, o.Entrypoint)
}

// RefuseDataScript fails if the path $2 exists. $1 is the image's name.
// Otherwise it runs the arguments that follow.
const RefuseDataScript = `if [ -e "$2" ]; then
	echo "zukhruf: the image $1 has a database baked into it ($2), and tests would get an empty one in its place." \
		"Load the data by a script in ` + initFolder + ` or by Options.Schema, or run the image with docker.Serve." >&2
	exit 1
fi
shift 2
exec "$@"`

// refuseBakedData has the container exit at once if its image holds a database.
// That has its own passwords, so we could not log in to it.
func (s *site) refuseBakedData(o *docker.Options, c Config) {
	if s.ImageData == nil {
		return
	}
	for _, path := range s.ImageData(c) {
		wrapEntrypoint(o, c, "sh", "-c", RefuseDataScript, "zukhruf", c.Image, path)
	}
}
