// Package enginetests holds the tests of the ways to reach an engine: SSH, TLS,
// contexts, from inside a container, and through to registries. They use the
// public fixtures against the testbed, and so carry the tags engine and testbed.
package enginetests
