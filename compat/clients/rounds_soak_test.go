//go:build engine && soak

package clients_test

// rounds is how often Compose races with a service that exits at once.
const rounds = 200
