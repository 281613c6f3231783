package inventory

import "strings"

const (
	// PartPrefix starts the name of a part of a server that is not one of the SQL
	// dialects. It has no underscore, so that the name is valid for a bucket too.
	PartPrefix = "zukhruf1"
	// PartNoun is what messages call such a part.
	PartNoun = "lease"
)

// IsPart reports whether a name that we gave is a part's, and not a SQL database's.
func IsPart(name string) bool {
	return strings.HasPrefix(name, PartPrefix) && !strings.Contains(name, "_")
}
