package sqldb

import (
	"path"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
)

// hasOfficialEntrypoint reports whether the image's entrypoint has the name
// that the official images give theirs.
func (c Config) hasOfficialEntrypoint() bool {
	image := c.Inspected.Config
	return image != nil && len(image.Entrypoint) == 1 && path.Base(image.Entrypoint[0]) == "docker-entrypoint.sh"
}

// loadBootFunctions makes bash define the functions in $1 when it starts the
// entrypoint, and then runs the arguments that follow. It defines nothing if the
// image has init scripts or a BASH_ENV of its own.
//
// The entrypoint starts again as the server's user. That shell clears the
// variable, so the programs that it starts, the server included, never see it.
const loadBootFunctions = `scratch=/tmp/zukhruf-boot
if [ -z "$BASH_ENV$(` + listInitScripts + `)" ] && mkdir -p -m 1777 $scratch &&
	printf '%s\n' "zukhruf_scratch=$scratch" '((EUID == 0)) || unset BASH_ENV' "$1" >$scratch/functions &&
	chmod 644 $scratch/functions; then
	export BASH_ENV=$scratch/functions
fi
shift
exec "$@"`

// shortenBoot gives the image's entrypoint the dialect's BootFunctions.
func (s *serverSpec) shortenBoot(o *container.Options, c Config) error {
	if s.dialect.BootFunctions == nil || !c.hasOfficialEntrypoint() {
		return nil
	}
	functions, err := s.dialect.BootFunctions(c)
	server.WrapEntrypoint(o, c.Inspected, "sh", "-c", loadBootFunctions, "zukhruf", functions)
	return err
}
