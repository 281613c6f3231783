package postgres

// These let a test take the steps of a lease one at a time.
var (
	Connect         = connect
	ContainerDriver = containerDriver
)

// BootFunctions lets a test give the official image's functions to an image of another name.
var BootFunctions = bootFunctions
