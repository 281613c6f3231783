// Package adminpage tests the emulators' admin page in Chromium, which must be
// on the PATH:
//
//	go test -tags engine ./adminpage
//
// With -screenshots DIR, the tests also save pictures of the page there.
package adminpage
