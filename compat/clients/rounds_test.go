//go:build engine && !soak

package clients_test

// rounds is how often a test repeats a slow step in which a client races with the emulator.
const rounds = 5
