// Package e2e holds the tests of the whole system: `stoker run` processes on
// Azurite, under faults, compared with a sequential model.
package e2e

import (
	"flag"
	"testing"

	"github.com/stokerhq/stoker/test/chaos"
	"github.com/stokerhq/stoker/test/model"
	"github.com/stokerhq/stoker/test/rig"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the histories and faults")
	seeds = flag.Uint64("seeds", 1, "how many seeds the model test tries, counting up")
	size  = flag.Int("jobs", 600, "the jobs in each history of the model test")
	edits = flag.Int("edits", 450, "the saves, patches, merges and deletes in the model test of editing")
)

// All the tests start at once, so that those which only wait do so beside the trials.
// Under the race detector, even their idle workers would take too much from the trials.
func TestMain(m *testing.M) {
	n := 16
	if rig.RaceEnabled {
		n = 1
	}
	rig.MainParallel(m, n)
}

// trials limits how many run at a time. They share one Azurite, and many would
// slow it until their workers' short leases ran out faster than jobs were done.
var trials = make(chan struct{}, trialsAtOnce())

func trialsAtOnce() int {
	if rig.RaceEnabled {
		return 2
	}
	return 3
}

// startTrial is [chaos.Start], once there is room for another trial.
func startTrial(t *testing.T, history *model.History, plan chaos.Plan) *chaos.Trial {
	t.Helper()
	trials <- struct{}{}
	t.Cleanup(func() { <-trials })
	return chaos.Start(t, history, plan)
}
