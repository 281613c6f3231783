// Package migrations holds the shop's goose migrations.
package migrations

import "embed"

// Files are the migrations.
//
//go:embed *.sql
var Files embed.FS
