// Package localbench compares local Postgres servers with fergusstrange/embedded-postgres,
// on the same installed programs.
package localbench
