//go:build engine

package sqlserver

// ServerRuns is the trial of an ARM engine, which the external tests run on stand-ins.
var ServerRuns = serverRuns
