// Package service is the runtime that the emulators share. It calls itself
// Mockingbird in headers and error messages. To any emulated HTTP service it
// adds namespaces, a clock, faults, a journal, history, admin routes, an admin
// page and listeners.
//
// It has two kinds of user, and each needs only its own section below.
//
// # Controlling an emulator in a test
//
// Every emulator embeds a [Runtime], and is configured by [Options] and
// [Limits]. A Runtime has the methods of [Admin], which control one namespace:
// an independent copy of the service with its own state, clock, faults, journal
// and history. Each of them is also an admin route. The types that they take
// and return are in the files named control_*.go:
//
//   - Several controls at once: [Controls] and [Settings].
//   - Time: [Clock] and [ClockChange].
//   - Failures and delays: [Fault], [Moment], [Preset] and [Latency].
//   - The requests that arrived: [Entry], [Filter] and [Metrics].
//   - The stored state: [Record] and [CollectionInfo].
//   - History: a [Checkpoint] is the state at one moment, a branch is a line of
//     checkpoints, and the [Timeline] lists both.
//   - The state and the controls as a portable document: [Snapshot] and
//     [SnapshotInfo].
//
// # Writing an emulator
//
// A provider is the code that models one vendor's API. Only a provider needs
// [New], [MutationPresets], [Admin.Instance], [Runtime.Instances], and the names
// in the files named provider_*.go:
//
//   - Describing the service: [Definition], [Route], [Handler], [Action] and
//     [Field]. [Command] gives it a command line.
//   - Serving a request: [Call], [Conn], [Error], [Errorf], [StatusOf], [ErrDrop]
//     and [ErrEnded].
//   - State: a [Collection] holds records of one type, an [Index] finds them by
//     another key, and a transaction ([Tx]) reads and changes them.
//   - Later changes and long polls: [Timer], [Watcher] and [Change].
//   - Goroutines, streams and whatever else is not in a collection: [Instance]
//     and [Live]. An instance is one branch of one namespace, until a reset,
//     checkout, restore or Close replaces its state. These things end with it.
package service
