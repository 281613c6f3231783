// Package dbclients tests that unmodified third-party database clients can use
// the databases that the fixtures return.
package dbclients
