// Package chaos plays a history from package model to three `stoker run`
// processes, while it fails their calls, stalls them and kills them.
package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/model"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

const (
	// Lease is the workers' visibility.
	Lease = 2 * time.Second

	// FailureRate is the share of their calls that fail.
	FailureRate = 1.0 / 8

	bulkQueue     = "stoker-bulk"
	deliveryQueue = "stoker-deliveries"
	problemsShown = 5
)

// Plan says what the workers suffer besides failed calls.
type Plan struct {
	// Kills and Stalls are spread over the history. A stall holds all of one
	// worker's calls past its lease. With stalls, single calls are paused too.
	Kills, Stalls int

	// Survivor spares one worker the kills.
	Survivor bool

	// Backlog is how many messages may wait before sending pauses. It keeps the
	// trouble in step with the work, however slow the machine.
	Backlog int
}

// Trial is one history on one account. Its methods are for the test's goroutine.
type Trial struct {
	*Fleet
	t       *testing.T
	history *model.History
	plan    Plan
	account *storage.Account
	player  *model.Player
	sender  *sender

	played int
	room   int // messages that may be sent before the depth is read again
}

// Start sets up an account and starts the workers.
func Start(t *testing.T, history *model.History, plan Plan) *Trial {
	t.Helper()
	a := rig.New(t)
	if setup := a.Run("setup"); setup.ExitCode != 0 {
		t.Fatalf("stoker setup: %+v", setup)
	}
	account, err := storage.Open(storage.Config{ConnectionString: a.Direct})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(account.Close)
	t.Logf("seed %d: %d jobs in %d steps", history.Seed, len(history.Jobs), len(history.Steps))
	tr := &Trial{Fleet: startFleet(t, a, history.Seed, plan), t: t, history: history, plan: plan, account: account}
	tr.sender = &sender{trial: tr, rand: rand.New(rand.NewPCG(history.Seed, 3))}
	t.Cleanup(tr.sender.requests.Wait)
	tr.player = model.NewPlayer(account, tr.sender.send)
	return tr
}

// Storage reaches the account without faults.
func (tr *Trial) Storage() *storage.Account { return tr.account }

// Play goes on with the history, up to but not including step end.
func (tr *Trial) Play(end int) {
	tr.t.Helper()
	for tr.played < end {
		if tr.room == 0 {
			tr.await("room in the queue", func(depth int) bool {
				tr.room = max(tr.plan.Backlog-depth, 0)
				return tr.room > 0
			})
		}
		tr.restart()
		// The last tenth gets no new trouble, so that all of it finds a worker at work.
		due := min(float64(tr.played+1)/(0.9*float64(len(tr.history.Steps))), 1)
		tr.order(int(due*float64(tr.plan.Kills)), int(due*float64(tr.plan.Stalls)))
		tr.step()
	}
}

// step plays the history's next step.
func (tr *Trial) step() {
	tr.t.Helper()
	step := tr.history.Steps[tr.played]
	tr.play(step)
	tr.played++
	if step.Action == nil {
		tr.room--
	}
}

func (tr *Trial) play(step model.Step) {
	tr.t.Helper()
	rig.Eventually(tr.t, fmt.Sprintf("the job that comes before %v", step), func() bool {
		ready, err := tr.player.Ready(tr.t.Context(), step)
		if err != nil {
			tr.t.Fatal(err)
		}
		if !ready {
			tr.restart()
		}
		return ready
	})
	if err := tr.player.Play(tr.t.Context(), step); err != nil {
		tr.t.Fatalf("after step %d: %v", tr.played, err)
	}
}

// Rest waits until the queues are empty, no worker holds a message or has a call
// held, and the only jobs that wait are those that are to be cancelled.
func (tr *Trial) Rest() {
	tr.t.Helper()
	rig.Eventually(tr.t, "the requests to end", func() bool { return tr.sender.open.Load() == 0 })
	tr.await("the workers to finish", func(depth int) bool { return depth == 0 && tr.idle() && tr.nothingIsDue() })
}

// nothingIsDue looks at the queues between two looks at the waiting jobs, since a job may move either way.
func (tr *Trial) nothingIsDue() bool {
	tr.t.Helper()
	before := tr.front()
	if !before.NextDue.IsZero() && time.Until(before.NextDue) < model.Never/2 {
		return false
	}
	return tr.depth() == 0 && tr.front().Revision == before.Revision
}

func (tr *Trial) front() waiting.Front {
	tr.t.Helper()
	front, err := waiting.New(tr.account).Front(tr.t.Context(), model.Queue)
	if err != nil {
		tr.t.Fatal(err)
	}
	return front
}

// await restarts killed workers while it waits. Its patience starts again
// whenever the queues have shrunk.
func (tr *Trial) await(what string, done func(depth int) bool) {
	tr.t.Helper()
	for finished, least := false, tr.depth()+1; !finished; {
		rig.Eventually(tr.t, what, func() bool {
			tr.restart()
			depth := tr.depth()
			shrunk := depth < least
			finished, least = done(depth), min(least, depth)
			return finished || shrunk
		})
	}
}

func (tr *Trial) depth() (total int) {
	tr.t.Helper()
	for _, queue := range []string{model.Queue, bulkQueue, deliveryQueue} {
		depth, _, err := messaging.Open(tr.account, queue).Depth(tr.t.Context())
		if err != nil {
			tr.t.Fatal(err)
		}
		total += depth
	}
	return total
}

// Finish fails the test unless the account matches the model and the trouble really happened.
func (tr *Trial) Finish() model.Report {
	tr.t.Helper()
	report := tr.check()
	stillWaiting := tr.checkCancelled()
	// A repair would cover up a fault, so it runs only if there is none that it may not mend.
	// It must then leave everything right, including the rows that were put back.
	if !slices.ContainsFunc(report.Problems, tr.inexcusable) && len(report.Problems)+len(tr.history.Accidents)+stillWaiting > 0 {
		tr.repair(report.Problems)
		report = tr.check()
	}
	for _, p := range report.Problems[:min(len(report.Problems), problemsShown)] {
		tr.t.Errorf("seed %d: %s: %s\n%s", tr.history.Seed, p.Subject, p.Text, tr.history.Story(p.Subject))
	}
	if due := tr.front().NextDue; !due.IsZero() {
		tr.t.Errorf("a job that was cancelled still waits, until %s", due)
	}
	tr.sender.report()
	toll := tr.Toll()
	tr.t.Logf("seed %d: %s\n%s", tr.history.Seed, report, toll)
	if toll.Kills == 0 || tr.plan.Stalls > 0 && (toll.Stalls == 0 || toll.Pauses == 0) {
		tr.t.Error("the workers were spared what was planned for them")
	}
	if toll.Faults[proxy.LostReply] == 0 || toll.Faults[proxy.TooManyRequests]+toll.Faults[proxy.ServerBusy] == 0 {
		tr.t.Error("no reply was lost, or no call was throttled")
	}
	return report
}

// checkCancelled returns how many cancelled jobs still wait. The repair may end
// them, but each takes a worker that fails at just the wrong call, so they must be rare.
func (tr *Trial) checkCancelled() int {
	tr.t.Helper()
	counts, err := waiting.New(tr.account).Count(tr.t.Context(), model.Queue)
	if err != nil {
		tr.t.Fatal(err)
	}
	tr.t.Logf("%d cancelled jobs were left for the repair", counts.Scheduled)
	if most := 1 + tr.plan.Kills/100; counts.Scheduled > most {
		tr.t.Errorf("that is more than %d", most)
	}
	return counts.Scheduled
}

// repair runs the daily repairs. They cannot tell a leftover item from one that
// was restored, so it first deletes those again, as the docs tell an operator to.
func (tr *Trial) repair(leftovers []model.Problem) {
	tr.t.Helper()
	for _, p := range leftovers {
		tr.t.Logf("a stalled worker was killed after its insert, and left this: %v", p)
		if p.Leftover.Table == model.ContentTable {
			tr.play(model.DeleteAgain(p.Leftover))
		}
	}
	tr.Rest()
	err := messaging.Open(tr.account, bulkQueue).Send(tr.t.Context(), `[{"type":"ledger.prune"},{"type":"media.reconcile"}]`, 0)
	if err != nil {
		tr.t.Fatal(err)
	}
	// The queue does not shrink while they run, and in a large account that takes minutes.
	rig.Within(tr.t, 10*rig.Patience, "the repairs to end", func() bool {
		tr.restart()
		return tr.depth() == 0
	})
}

func (tr *Trial) check() model.Report {
	tr.t.Helper()
	tr.Rest()
	report, err := model.Check(tr.t.Context(), tr.account, tr.history)
	if err != nil {
		tr.t.Fatal(err)
	}
	unannounced, err := model.CheckEvents(tr.t.Context(), tr.account, tr.history, tr.webhook.Events())
	if err != nil {
		tr.t.Fatal(err)
	}
	report.Problems = append(report.Problems, unannounced...)
	return report
}

// inexcusable is true of all but the one documented limit: an insert has no
// ETag, so a worker that stalls, inserts and dies can leave a deleted row behind.
func (tr *Trial) inexcusable(p model.Problem) bool { return !tr.abandoned(p.Leftover) }
