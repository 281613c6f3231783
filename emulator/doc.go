// Package emulator is a Docker engine that lives in the test's process. It
// serves Engine API 1.44 to 1.52 to unmodified clients, and never touches the
// host's files, processes or network, beyond its own loopback listeners. What
// it does not model is answered with a 501 that names it.
//
// A container is one of two kinds:
//
//   - It runs a [Program]: a Go function that is its main process and each of
//     its execs. Any image can be pulled, and gets the [Stock] program.
//   - It is scripted, if its image has no program. It runs nothing, and a stop,
//     kill or forced removal stays pending until the test calls
//     [Scenario.Complete].
//
// Namespaces, the clock, faults, the journal and history are those of
// [github.com/zukhruf-testing/zukhruf/emulator/service].
package emulator
