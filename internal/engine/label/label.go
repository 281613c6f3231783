// Package label names the labels that prove what is ours on an engine. They
// are a stored format.
package label

import "fmt"

const (
	// Prefix starts every label of ours.
	Prefix = "dev.zukhruf.testing."
	// Run holds the id of the run that owns a container, volume, network or image.
	Run = Prefix + "run"
	// Shared is "1" on what outlives runs: shared servers and their network.
	Shared = Prefix + "shared"
	// Maker holds the id of the run that made a shared volume.
	Maker = Prefix + "maker"
	// Config holds a shared server's fingerprint.
	Config = Prefix + "config"
	// Build holds the name of the image whose build made a layer. A volume that
	// has it is removed with that image.
	Build = Prefix + "build"
	// Group holds the name of the group that a container, volume, network or image is
	// removed and kept with.
	Group = Prefix + "group"
	// About starts the labels that say how a shared server came to be. They are
	// those of whoever started it, and are not in its fingerprint.
	About = Prefix + "about."
	// Project holds the folder of the project whose test started a shared server.
	Project = About + "project"
	// Options holds the options that tell it from other servers, without any secret.
	Options = About + "options"
	// Reason holds why a test needed it, if that is not just its options.
	Reason = About + "reason"
	// ImageID holds the image that was behind its tag when it was created.
	ImageID = About + "image"
	// Scripts holds the scripts that manage a shared database server. Such a server stops by itself.
	Scripts = Prefix + "database.v1.scripts"
	// Format holds the version of this set of labels.
	Format = Prefix + "format"
	// version is the value of Format that this release writes.
	version = "1"
)

// NamePrefix starts the name of everything that we name.
const NamePrefix = "zukhruf-testing-"

// OfRun returns the labels of an object that a run owns.
func OfRun(id string) map[string]string {
	return map[string]string{Run: id, Format: version}
}

// OfShared returns the labels of an object that outlives runs.
func OfShared() map[string]string {
	return map[string]string{Shared: "1", Format: version}
}

// Newer reports whether a later release wrote labels, so that their object
// must be left alone.
func Newer(labels map[string]string) bool {
	return labels[Format] != "" && labels[Format] != version
}

// RetiredInfix is in the name of a retired server, between its old name and its short id.
// Such a server finishes the tests that it has, and new tests get another.
const RetiredInfix = "-retired-"

// RetiredSuffix returns what is added to the name of the shared server with this
// id when it is retired.
func RetiredSuffix(id string) string { return fmt.Sprintf("%s%.12s", RetiredInfix, id) }
