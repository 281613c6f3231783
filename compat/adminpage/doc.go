// Package adminpage tests the emulators' admin page in Chromium, which must be
// on the PATH:
//
//	go test -tags engine ./adminpage
//
// With -screenshots DIR, the tests also save pictures of the page there.
//
// On Linux, the tests run in a network namespace of their own, which needs
// unshare, ip and user namespaces. Without those they still run, but a
// container that starts meanwhile can make Chromium fail a request.
package adminpage
