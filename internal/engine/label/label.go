// Package label names the labels that prove what is ours on an engine. They
// are a stored format.
package label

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
	// Triggered holds how many layers a stage got from its base's ONBUILD
	// instructions. They come just before the first layer with this label.
	Triggered = Prefix + "triggered"
	// About starts the labels that say how a shared server came to be. They are
	// those of whoever started it, and are not in its fingerprint.
	About = Prefix + "about."
	// Project holds the folder of the project whose test started a shared server.
	Project = About + "project"
	// Options holds the options, less any secret, that tell it from other servers.
	Options = About + "options"
	// Reason holds why a test needed it, if that is not just its options.
	Reason = About + "reason"
	// ImageID holds the image that was behind its tag when it was created.
	ImageID = About + "image"
	// Format holds the version of this set of labels.
	Format = Prefix + "format"
	// Version is the value of Format that this release writes.
	Version = "1"
)

// OfRun returns the labels of what a run owns.
func OfRun(id string) map[string]string {
	return map[string]string{Run: id, Format: Version}
}

// OfShared returns the labels of what no run owns.
func OfShared() map[string]string {
	return map[string]string{Shared: "1", Format: Version}
}

// Newer reports whether a later release wrote labels, so that their object
// must be left alone.
func Newer(labels map[string]string) bool {
	return labels[Format] != "" && labels[Format] != Version
}

// RetiredInfix follows a shared server's name, before its short id, once it has
// been retired: it serves the tests that it has, and new ones get another server.
const RetiredInfix = "-retired-"
