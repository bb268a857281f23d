// Package rig gives each test a storage account of its own, on a real Azurite
// behind the fault proxy, and runs the stoker binary against it.
//
// A package that uses it declares
//
//	func TestMain(m *testing.M) { rig.Main(m) }
package rig

import (
	"errors"
	"fmt"
	"os"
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
func Main(m *testing.M) {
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
