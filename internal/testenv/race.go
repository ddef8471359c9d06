//go:build race

package testenv

// Race says that the race detector is on, which makes heavy tests ten times slower.
const Race = true
