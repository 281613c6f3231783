// Package service is the runtime of an emulated HTTP service. A provider
// describes its API in a [Definition] and keeps its state in collections. The
// runtime adds namespaces, a clock, faults, a journal, history, admin routes,
// an admin page and a transport.
//
// The words of this package:
//
//   - A provider is the code that models one vendor's API.
//   - A namespace is an independent world, with its own state, clock, faults,
//     journal and history. Requests choose one by header or by path.
//   - A [Collection] holds records of one type. All of a provider's state is in
//     collections, and changes in transactions ([Tx]).
//   - A checkpoint is the state at one moment, and a branch is a line of
//     checkpoints. A snapshot is the state and the controls as a portable document.
//   - An [Instance] is one branch of one namespace, from when it gets its state
//     until a reset, checkout, restore or Close takes that state away. Whatever
//     is not history (waits, streams, goroutines) belongs to an instance and
//     ends with it.
//
// Tests drive a [Runtime] through the methods of [Admin], which mirror the
// admin routes.
package service
