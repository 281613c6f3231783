// Package servicebench measures the service packages against a container for each
// test with testcontainers-go, with the peer in the same run.
package servicebench
