// Package rig gives each test a storage account of its own, on a real Azurite
// behind the fault proxy, and runs the stoker binary against it.
//
// A package that uses it declares
//
//	func TestMain(m *testing.M) { rig.Main(m) }
package rig

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"
)

// shared is what a test binary's tests have in common. It is package state
// because nothing else leads from TestMain to a test.
var shared *resources

type resources struct {
	accounts pool
	binaries builder
}

// Main runs the tests, cleans up and exits. Azurite starts when the first test
// asks for an account, so a run of tests that need none does not wait for it.
//
// Go runs one parallel test for each core. Tests on the rig spend much of their
// time waiting for polls, leases and retries, so Main runs at least eight. It
// does not with the race detector, under which a few tests keep the cores busy.
func Main(m *testing.M) {
	n := 8
	if RaceEnabled {
		n = 1
	}
	MainParallel(m, n)
}

// MainParallel is [Main] for tests of which at least n should run at a time,
// with or without the race detector. The flag -parallel overrides n.
func MainParallel(m *testing.M, n int) {
	// The command line is parsed later, by m.Run.
	_ = flag.Set("test.parallel", strconv.Itoa(max(n, runtime.GOMAXPROCS(0))))

	// A test's heap is small and its calls make much garbage. At Go's default
	// setting, collecting that takes a fifth of the test's processor time.
	debug.SetGCPercent(400)

	dir, err := os.Getwd()
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		os.Exit(1)
	}
	shared = &resources{binaries: builder{workDir: dir, builds: map[string]build{}}}
	code := m.Run()
	if err := errors.Join(shared.accounts.close(), shared.binaries.close()); err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		code = max(code, 1)
	}
	os.Exit(code)
}

func resourcesFor(t testing.TB) *resources {
	t.Helper()
	if shared == nil {
		t.Fatal("rig: add func TestMain(m *testing.M) { rig.Main(m) } to this package")
	}
	return shared
}
