//go:build supervised

package suite

import "testing"

func TestTagged(*testing.T) {}
