// Package kubernetes has the tests of fixtures on a cluster. They need the testbed's, which
// scripts/kubernetes-tests starts.
package kubernetes
