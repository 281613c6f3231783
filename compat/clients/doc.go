// Package clients tests unmodified third-party Docker clients against the emulator.
package clients
