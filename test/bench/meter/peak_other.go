//go:build !unix

package main

import "os"

// peakBytes is zero, for unknown.
func peakBytes(*os.ProcessState) int64 { return 0 }
