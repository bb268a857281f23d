//go:build soak && unix

package soak

import (
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/stokerhq/stoker/test/chaos"
	"github.com/stokerhq/stoker/test/model"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the history and the faults")
	size   = flag.Int("jobs", 100_000, "the jobs in the history, at least 2,500")
	outage = flag.Duration("outage", time.Minute, "how long storage is out")
	index  = flag.Bool("index", true, "give Azurite's tables an index, without which it slows as they grow")
)

// The history is played in rounds, with a rest after each in which to count
// what the survivor has kept.
const (
	rounds          = 5
	throttledRound  = 1
	outageRound     = 2
	resourceRound   = 3
	suspensionEvery = 500  // jobs
	progressEvery   = 5000 // jobs
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestNothingIsLostDoubledOrLeakedOverALongRun(t *testing.T) {
	if *size < rounds*suspensionEvery {
		t.Fatal("-jobs must be at least 2500, or there is no room for every fault")
	}
	if *index {
		t.Setenv("NODE_OPTIONS", "--require ./testdata/index.cjs")
	}
	history := model.Generate(*seed, shape(*size))
	trial := chaos.Start(t, history, chaos.Plan{Kills: *size / 500, Stalls: *size / 1000, Survivor: true, Backlog: min(*size/60, 100)})
	gauge, began := watch(t, trial.Fleet), time.Now()
	stretches := *size / suspensionEvery / rounds // in a round
	var samples []sample
	for round := range rounds {
		for i := range stretches {
			stretch := round*stretches + i
			throttle(trial.Fleet, round == throttledRound && i == stretches-1)
			trial.Suspend(stretch % len(trial.Proxies))
			trial.Play(len(history.Steps) * (stretch + 1) / (rounds * stretches))
			if jobs := (stretch + 1) * suspensionEvery; jobs%progressEvery == 0 {
				t.Logf("%d jobs were sent by %s, with %d calls", jobs, time.Since(began).Round(time.Second), trial.Toll().Calls)
			}
			if round == outageRound && i == 0 {
				trial.Outage(*outage)
			}
			if round == resourceRound && i == 0 {
				trial.FailOtherResources()
			}
		}
		trial.Rest()
		samples = append(samples, gauge.sample())
		t.Logf("round %d ended at %s: %s", round+1, time.Since(began).Round(time.Second), samples[round])
	}
	report := trial.Finish()
	checkEditing(t, history, report)
	checkGrowth(t, samples)
	checkToll(t, trial.Toll())
	checkConnections(t, trial.Fleet)
}

// shape packs most jobs and spreads them over many partitions, since Azurite is
// slow to delete messages and to query large ones.
func shape(jobs int) model.Shape {
	s := model.Mixed(jobs)
	s.Tenants, s.Items, s.Pictures = 8, jobs/12, jobs/25
	s.Spread, s.Packed, s.PackSize = 1000, 0.8, 50
	s.Accidents, s.Waiting, s.EditSessions = jobs/200, jobs/150, jobs/1000
	s.Lag = min(jobs/5, 1500)
	s.Mix[model.Save], s.Mix[model.Trash] = 60, 6
	return s
}

// throttle keeps partitions to Azure's target, which Azurite is too slow to
// reach, and on request one tenant's to a trickle for a minute.
func throttle(fleet *chaos.Fleet, starve bool) {
	if starve {
		time.AfterFunc(time.Minute, func() { throttle(fleet, false) })
	}
	starved := func(key string) bool { return starve && strings.HasPrefix(key, "gallery_0") }
	for _, p := range fleet.Proxies {
		p.SetThrottle(proxy.Throttle{RowsPerSecond: 5, Partitions: starved}, proxy.Throttle{RowsPerSecond: proxy.AzureRowsPerSecond})
	}
}

func checkEditing(t *testing.T, history *model.History, report model.Report) {
	t.Helper()
	merges := history.Count(model.Edit)
	t.Logf("%d patches were sent, %d merges found their row, and %d of %d edited items ended exactly as one by one",
		history.Count(model.Patch), merges, report.OneByOne, report.Edited)
	if merges < report.Edited/2 || report.OneByOne < report.Edited*3/4 {
		t.Error("too few merges found their row, or too many items needed an excuse")
	}
}

func checkToll(t *testing.T, toll chaos.Toll) {
	t.Helper()
	for _, fault := range []proxy.Fault{
		proxy.TooManyRequests, proxy.ServerBusy, proxy.TimeoutBefore, proxy.TimeoutAfter, proxy.LostReply,
		proxy.TransactionError, proxy.ShortReply, proxy.Delay, proxy.EmptyPage, proxy.HalfContinuation,
	} {
		if toll.Faults[fault] == 0 {
			t.Errorf("no call met the fault %s", fault)
		}
	}
	if toll.Suspensions == 0 || toll.Throttled == 0 {
		t.Error("no worker was suspended, or no partition went over its limit")
	}
}
