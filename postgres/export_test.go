package postgres

// These let a test take the steps of a lease one at a time.
var (
	Connect         = connect
	ContainerDriver = containerDriver
)
