//go:build soak && unix

package process_test

import "time"

func init() { goneWithin = 2 * time.Second }
