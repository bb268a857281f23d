//go:build unix

package azurite

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

const unpack = "mkdir -p node_modules/azurite/dist/src && touch node_modules/azurite/dist/src/azurite.js"

// fakeNPM puts a shell script named npm first on the PATH.
func fakeNPM(t *testing.T, script string) {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "npm"), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func wantOnlyTheInstall(t *testing.T, cache string) {
	t.Helper()
	entries, err := os.ReadDir(cache)
	must(t, err)
	if len(entries) != 1 || entries[0].Name() != "azurite-"+Version {
		t.Errorf("the cache holds %v, want only the finished install", entries)
	}
}

func TestConcurrentInstallsAllSucceed(t *testing.T) {
	fakeNPM(t, unpack)
	cache := t.TempDir()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if script, err := install(t.Context(), cache, nil); err != nil || !exists(script) {
				t.Errorf("install = %q, %v", script, err)
			}
		})
	}
	wg.Wait()
	wantOnlyTheInstall(t, cache)
}

func TestAnInterruptedInstallIsDoneAgain(t *testing.T) {
	cache := t.TempDir()
	abandoned := filepath.Join(cache, stagingPrefix+"killed")
	must(t, os.Mkdir(abandoned, 0o750))
	must(t, os.Chtimes(abandoned, time.Time{}, time.Now().Add(-2*abandonedAfter)))

	fakeNPM(t, unpack+"; echo the network went away; exit 1")
	for range 2 {
		_, err := install(t.Context(), cache, nil)
		wantError(t, err, "the network went away")
	}

	fakeNPM(t, unpack)
	_, err := install(t.Context(), cache, nil)
	must(t, err)
	wantOnlyTheInstall(t, cache)
}
