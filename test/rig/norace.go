//go:build !race

package rig

// RaceEnabled reports whether the tests were built with the race detector.
const RaceEnabled = false
