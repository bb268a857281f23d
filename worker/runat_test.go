package worker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/control"
	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/worker"
)

func runAt(t time.Time) string { return fmt.Sprintf(`"runAt":%q`, t.Format(time.RFC3339Nano)) }

func (f *fixture) waitingJobs() waiting.Counts {
	f.t.Helper()
	counts, err := waiting.New(f.direct).Count(f.t.Context(), jobs.DefaultQueue)
	f.check(err)
	return counts
}

func (f *fixture) cancel(id string) error {
	_, err := waiting.New(f.direct).Cancel(f.t.Context(), "north", id)
	return err
}

func TestAJobRunsAtItsTimeAndIsOrderedAsIfSentThen(t *testing.T) {
	f := setup(t)
	// The job was made before all that is left of the bookkeeping, and its payload is too large for a message.
	f.check(control.New(f.direct).RaiseHorizon(t.Context(), time.Now().AddDate(0, 0, -30)))
	due := time.Now().Add(8 * time.Second)
	w := f.worker(worker.Config{}, func(_ context.Context, n note) error {
		if early := time.Until(due); early > 0 || len(n.Text) != 200_000 {
			t.Errorf("it ran %s early, with %d characters", early, len(n.Text))
		}
		return nil
	})
	f.start(w)
	_, err := jobs.NewProducer(f.direct, jobs.DefaultQueue).Send(t.Context(), note{"north", "a", strings.Repeat("x", 200_000)},
		jobs.WithID("a"), jobs.WithTime(time.Now().AddDate(0, -3, 0)), jobs.WithRunAt(due))
	f.check(err)
	f.until("its outcome", func() bool { return f.result("north", "a").Outcome == jobs.Applied })
	f.wantNoLetters()
	all, _ := f.handled()
	if len(all) != 1 || !all[0].Version.Time().Equal(due) {
		t.Errorf("it ran as %+v", all[0].Version)
	}
}

func TestARunAtInThePastRunsNowAndOneOverAYearAheadIsInvalid(t *testing.T) {
	f := setup(t)
	now := time.Now()
	f.put(pack(noteJSON("past", at(now), runAt(now.AddDate(-2, 0, 0))), noteJSON("far", runAt(now.AddDate(1, 0, 3))),
		noteJSON("next year", at(now.AddDate(1, 0, 0)), runAt(now.AddDate(1, 0, 0)))))
	f.drain(nil)
	f.wantLetter(dead.Invalid, "at most a year ahead")
	all, _ := f.handled()
	if len(all) != 1 || !all[0].Version.Time().Equal(now) || f.waitingJobs().Scheduled != 1 {
		t.Errorf("%+v ran, and %+v wait", all, f.waitingJobs())
	}
}

func TestACancelledJobNeverRunsWhicheverComesFirst(t *testing.T) {
	f := setup(t)
	month := runAt(time.Now().AddDate(0, 1, 0))
	f.check(control.New(f.direct).Pause(t.Context(), control.Pause{Type: "test.note"}))
	f.check(errors.Join(f.cancel("early"), f.cancel("overdue")))
	f.put(pack(noteJSON("early", month), noteJSON("overdue", runAt(time.Now())), noteJSON("late", month, reply, then("link")), noteJSON("paused", reply)))
	f.drain(nil)
	if counts := f.waitingJobs(); counts != (waiting.Counts{Scheduled: 1, Paused: 1}) {
		t.Fatalf("%+v wait", counts)
	}
	for range 2 {
		f.check(errors.Join(f.cancel("late"), f.cancel("paused")))
		f.drain(nil)
	}
	for _, id := range []string{"early", "overdue", "late", "paused"} {
		if r := f.result("north", id); r.Outcome != jobs.Refused || r.Code != jobs.Cancelled {
			t.Errorf("%s ended as %+v", id, r)
		}
	}
	for id, want := range map[string]string{"early": noteJSON("early", month), "late": noteJSON("late", month, reply, then("link")), "paused": noteJSON("paused", reply)} {
		copies, err := waiting.New(f.direct).CancelledBodies(t.Context(), "north", id)
		if err != nil || !slices.Equal(copies, []string{want}) {
			t.Errorf("the copies of %s are %q: %v", id, copies, err)
		}
	}
	if r := f.result("north", "late:then"); r.Code != jobs.Skipped || f.distinct() != 0 || f.waitingJobs() != (waiting.Counts{}) {
		t.Errorf("the link ended as %+v; %d jobs ran, and %+v wait", r, f.distinct(), f.waitingJobs())
	}
	f.wantNoLetters()
}

func TestAJobThatACancellationBringsBackIsNotStoredAgain(t *testing.T) {
	f := setup(t)
	f.put(noteJSON("a", runAt(time.Now().AddDate(0, 1, 0))))
	f.drain(nil)
	f.check(f.cancel("a"))
	store := waiting.New(f.direct)
	before, err := store.Front(t.Context(), jobs.DefaultQueue)
	f.check(err)
	f.drain(nil)
	after, err := store.Front(t.Context(), jobs.DefaultQueue)
	f.check(err)
	if r := f.result("north", "a"); r.Code != jobs.Cancelled || after.Revision != before.Revision {
		t.Errorf("it ended as %+v, and the store went from %+v to %+v", r, before, after)
	}
}

func TestAJobIsNeverBothCancelledAndRun(t *testing.T) {
	f := setup(t)
	for range 2 {
		f.start(f.worker(worker.Config{}, nil))
	}
	names := numbered(30)
	errs := make([]error, len(names))
	var senders sync.WaitGroup
	for i, name := range names {
		senders.Go(func() {
			if i%2 == 0 { // Half of the cancellations race with the worker, and half with the message.
				f.put(noteJSON(name, runAt(time.Now())))
				time.Sleep(time.Duration(i) * 20 * time.Millisecond)
			} else {
				defer f.put(noteJSON(name, runAt(time.Now())))
			}
			errs[i] = f.cancel(name)
		})
	}
	senders.Wait()
	f.awaitEmpty()
	for i, name := range names {
		ran := f.times(name) > 0
		if ran != errors.Is(errs[i], waiting.ErrTooLate) || !ran && errs[i] != nil {
			t.Errorf("%s ran: %v; its cancellation: %v", name, ran, errs[i])
		}
	}
}

func TestItIsTooLateToCancelAJobThatHasRun(t *testing.T) {
	f := setup(t)
	f.check(f.cancel("unheeded")) // A job that never waits does not look for this.
	const invalid = `{"id":"dead","type":"no.such","data":{"tenant":"north"}}`
	f.put(pack(noteJSON("scheduled", runAt(time.Now())), noteJSON("plain", reply), noteJSON("unheeded", reply), invalid))
	f.drain(nil)
	for _, id := range []string{"scheduled", "plain", "unheeded", "dead"} {
		if err := f.cancel(id); !errors.Is(err, waiting.ErrTooLate) {
			t.Errorf("cancelling %s gives %v", id, err)
		}
	}
}

func TestPausedJobsLeaveTheQueueAndComeBackInOrder(t *testing.T) {
	f := setup(t)
	store, pause := control.New(f.direct), control.Pause{Tenant: "north"}
	f.check(store.Pause(t.Context(), pause))
	names := numbered(600)
	var bodies []string
	for i, name := range slices.Backward(names) {
		bodies = append(bodies, noteJSON(name, at(time.Now().Truncate(time.Hour).Add(time.Duration(i-1000)*time.Second))))
	}
	f.post(jobs.DefaultQueue, bodies...)
	f.drain(nil)

	w := f.worker(worker.Config{}, nil)
	f.start(w)
	const gauge = `stoker_waiting_jobs{queue="stoker-jobs",state="paused"}`
	f.until("the paused jobs to be counted", func() bool { return metric(w, gauge) == 600 })
	_, err := store.Resume(t.Context(), pause)
	f.check(err)
	f.until("the jobs to run", func() bool { return f.distinct() == 600 && metric(w, gauge) == 0 })
	if _, ran := f.handled(); !slices.Equal(ran, names) {
		t.Errorf("they ran as %v", ran)
	}
}
