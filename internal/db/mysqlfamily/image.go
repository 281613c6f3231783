package mysqlfamily

import (
	"cmp"
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

// imageFolder is where the official images keep their data.
const imageFolder = "/var/lib/mysql"

func (f *flavor) image() string { return f.name + ":lts" }

// variables returns the names that the image's entrypoint accepts for a
// variable, in order of precedence. MariaDB's entrypoint also accepts MySQL's
// names.
func (f *flavor) variables(suffix string) []string {
	return slices.Compact([]string{f.prefix + suffix, "MYSQL_" + suffix})
}

// imageDefaults returns no user, because the images' USER variable creates only
// an ordinary one.
func (f *flavor) imageDefaults(c sqldb.Config) (user, database string) {
	var given, image string
	for _, name := range f.variables("DATABASE") {
		given, image = cmp.Or(given, c.Env[name]), cmp.Or(image, c.ImageEnv(name))
	}
	return "", cmp.Or(given, image)
}

// environment names the initial database, and clears those variables of the image
// that would keep root from logging in with our password.
func (f *flavor) environment(c sqldb.Config) map[string]string {
	env := map[string]string{f.prefix + "DATABASE": c.Database}
	for _, suffix := range []string{"RANDOM_ROOT_PASSWORD", "ONETIME_PASSWORD", "ROOT_PASSWORD_FILE", "ROOT_PASSWORD_HASH", "ROOT_HOST"} {
		for _, name := range f.variables(suffix) {
			if c.ImageEnv(name) != "" {
				env[name] = ""
			}
		}
	}
	return env
}

// imageData returns the path by which the entrypoint recognises an initialised
// data folder.
func imageData(c sqldb.Config) []string {
	folder, command := imageFolder, c.ImageCommand()
	for i, argument := range command {
		if value, ok := strings.CutPrefix(argument, "--datadir="); ok {
			folder = value
		} else if argument == "--datadir" && i+1 < len(command) {
			folder = command[i+1]
		}
	}
	return []string{path.Join(folder, "mysql")}
}

// splitCommand cuts the image's CMD where more flags may be inserted: after the
// program, and after the flags that choose option files, which must come first.
func (f *flavor) splitCommand(c sqldb.Config) (program, optionFiles, flags []string, err error) {
	flags = c.ImageCommand()
	take := func(wanted func(string) bool) (taken []string) {
		for len(flags) > 0 && wanted(flags[0]) {
			taken, flags = append(taken, flags[0]), flags[1:]
		}
		return taken
	}
	program = take(func(argument string) bool { return !strings.HasPrefix(argument, "-") })
	switch {
	case len(program) > 0 && program[0] == f.sibling+"d" && c.ImageEnv(f.prefix+"VERSION") == "":
		return nil, nil, nil, fmt.Errorf("the image %s runs %sd: use package %[2]s", c.Image, f.sibling)
	case len(program) > 0 && len(flags) > 0 && flags[0] == "-c":
		return nil, nil, nil, fmt.Errorf(`the image %s has a CMD in shell form, to which no flag can be added: write it as CMD ["%sd", "--flag"]`, c.Image, f.name)
	}
	optionFiles = take(func(flag string) bool { return strings.HasPrefix(flag, "--defaults-") || flag == "--no-defaults" })
	return program, optionFiles, flags, nil
}

//go:embed optionfiles.sh
var optionFilesScript string

// entrypoint returns the image's entrypoint, wrapped in optionFilesScript. That
// script drops each flag in ours whose option the image's option files set.
func (f *flavor) entrypoint(c sqldb.Config, optionFiles, ours []string) []string {
	wrapper := []string{
		"sh", "-c", optionFilesScript, "zukhruf", strings.Join(append([]string{f.name + "d"}, optionFiles...), " "),
		strings.Join(ours, " "), sqldb.RefuseDataScript, c.Image,
	}
	if c.Inspected.Config == nil {
		return wrapper
	}
	return append(wrapper, c.Inspected.Config.Entrypoint...)
}
