package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// record stores the dead letters and results of a batch, before any of its
// messages is deleted. A job whose record cannot be stored is run again.
func (w *Worker) record(ctx context.Context, b *batch) {
	w.recordLinks(ctx, b.tasks)
	// Letters go first, so that a sender who is told "dead" finds one.
	w.storeLetters(ctx, selectTasks(b.tasks, func(_ *task, r jobs.Result) bool { return r.Outcome == jobs.Dead }))
	unheard := w.storeResults(ctx, selectTasks(b.tasks, func(t *task, _ jobs.Result) bool { return t.keepsResult() }))
	w.storeLetters(ctx, unheard)
	w.storeReports(ctx, selectTasks(b.tasks, func(t *task, _ jobs.Result) bool { return t.envelope.Report != "" }))
	w.count(b)
	w.logJobs(ctx, b.tasks)
}

// selectTasks returns the tasks that have ended and that keep accepts.
func selectTasks(tasks []*task, keep func(*task, jobs.Result) bool) []*task {
	var kept []*task
	for _, t := range tasks {
		r, ended := t.result()
		if ended && keep(t, r) {
			kept = append(kept, t)
		}
	}
	return kept
}

// storeResults returns the refused tasks whose senders may never hear of it, so
// that those also become dead letters. A sender at the [jobIntake] may have stopped
// waiting. One that looks only under the job's id may find another job's outcome there.
func (w *Worker) storeResults(ctx context.Context, tasks []*task) (unheard []*task) {
	slices.SortStableFunc(tasks, func(a, b *task) int { return a.Version.Compare(b.Version) })
	entries := make([]*result.Entry, len(tasks))
	for i, t := range tasks {
		r, _ := t.result()
		identity := result.Fingerprint(t.message.source.queue.Name, t.envelope.Type, []byte(t.Digest))
		entries[i] = &result.Entry{Key: result.Key(t.Receipt), Props: resultProps(r), Identity: identity}
	}
	if err := result.Store(ctx, w.cfg.Account, entries); err != nil {
		w.postponeUnrecorded(tasks, err)
		return nil
	}
	for i, t := range tasks {
		entry := entries[i]
		if entry.Rejected != nil {
			w.log.Error("the table refuses a result; its sender will not learn of it", "tenant", t.lane.Tenant, "id", t.shownID(), "error", entry.Rejected)
		}
		r, _ := t.result()
		told := t.senders.Tell(firstResult(entry, r))
		findable := t.envelope.Reply && !entry.Displaced && entry.Rejected == nil
		if r.Outcome == jobs.Refused && t.Reply && r.Code != jobs.Cancelled && !told && !findable {
			unheard = append(unheard, t)
		}
	}
	return unheard
}

// storeReports tells whoever retried a dead letter how its job ended. A report
// holds none of a tenant's text, and no job waits for one that cannot be stored.
func (w *Worker) storeReports(ctx context.Context, tasks []*task) {
	entries := make([]*result.Entry, len(tasks))
	for i, t := range tasks {
		r, _ := t.result()
		entries[i] = &result.Entry{Key: result.Key{ID: wire.ReportID(t.envelope.Report)}, Props: resultProps(jobs.Result{Outcome: r.Outcome})}
	}
	if err := result.Store(ctx, w.cfg.Account, entries); err != nil {
		w.log.Warn("cannot store how retried jobs ended", "jobs", len(tasks), "error", err)
	}
}

func resultProps(r jobs.Result) storage.Props { return result.Record[jobs.Outcome](r).Props() }

func (w *Worker) postponeUnrecorded(tasks []*task, err error) {
	w.log.Warn("cannot store outcomes; the jobs will wait", "tenant", tasks[0].lane.Tenant, "jobs", len(tasks), "error", err)
	postpone(tasks, awaitStorage(err))
}

func (w *Worker) count(b *batch) {
	ended := 0
	for _, t := range b.tasks {
		r, ok := t.result()
		if !ok {
			continue
		}
		ended++
		outcome := string(r.Outcome)
		switch {
		case r.Outcome == jobs.Dead:
			w.metrics.deaths(r.Code).Inc()
			w.log.Error("dead letter", "type", t.kind, "id", t.shownID(), "tenant", t.lane.Tenant, "reason", r.Code, "error", r.Error)
		case t.Ignored:
			outcome = ignored
		case r.Outcome == jobs.Applied:
			w.metrics.latency.WithLabelValues(t.kind).Observe(max(time.Since(t.enqueued()), 0).Seconds())
		}
		w.metrics.jobs.WithLabelValues(t.kind, outcome).Inc()
	}
	w.activity.add(b.lane.key.Tenant, ended, 0)
	w.log.Debug("batch", "type", b.tasks[0].kind, "tenant", b.lane.key.Tenant, "jobs", len(b.tasks), "ended", ended, "took", time.Since(b.started))
}

// logJobs writes a line for each job, at the debug level.
func (w *Worker) logJobs(ctx context.Context, tasks []*task) {
	if !w.log.Enabled(ctx, slog.LevelDebug) {
		return
	}
	for _, t := range tasks {
		r, _ := t.result()
		outcome, code := string(r.Outcome), r.Code
		if wait, ok := errors.AsType[*postponement](t.Err); ok {
			outcome = "waiting"
			code = wait.cause
		}
		w.log.Debug("job", "type", t.kind, "id", t.shownID(), "tenant", t.lane.Tenant, "outcome", outcome, "code", code)
	}
}

const ignored = "ignored"

// result is how a judged task ended, or false if it goes back to the queue.
func (t *task) result() (jobs.Result, bool) {
	r := jobs.Result{Outcome: jobs.Applied, Code: t.Code, Value: t.Value, ETag: t.ETag}
	if v, ok := errors.AsType[*finalError](t.Err); ok {
		r.Outcome, r.Code, r.Error = jobs.Dead, v.reason, fmt.Sprintf("%.2000s", v.Error()) // a row must hold it
		if v.refusal && (t.Reply || v.noLetter) {
			r.Outcome = jobs.Refused
		}
		return r, true
	}
	if t.Superseded {
		r.Outcome = jobs.Superseded
	} else if t.Ignored {
		r.Code = ignored
	}
	return r, t.Err == nil
}
