package sqldb

import (
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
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

// RefuseDataScript fails if the path $2 exists. $1 is the image's name.
// Otherwise it runs the arguments that follow.
const RefuseDataScript = `if [ -e "$2" ]; then
	echo "zukhruf: the image $1 has a database baked into it ($2), and tests would get an empty one in its place." \
		"Load the data by a script in ` + initFolder + ` or by Options.Schema, or run the image with docker.Serve." >&2
	exit 1
fi
shift 2
exec "$@"`

// refuseBakedData makes the container exit at once if its image holds a
// database. Such a database has passwords of its own, so we could not log in to
// it.
func (s *serverSpec) refuseBakedData(o *container.Options, c Config) {
	if s.dialect.ImageData == nil {
		return
	}
	for _, path := range s.dialect.ImageData(c) {
		server.WrapEntrypoint(o, c.Inspected, "sh", "-c", RefuseDataScript, "zukhruf", c.Image, path)
	}
}
