// Package migrate changes the shape of content with a script, on live data.
//
// A run has a journal for each tenant, which is a series of numbered blobs that
// only grows. Each chunk of rows takes two blobs. The first is the plan,
// which holds the rows as they were and what is to replace them. The second is
// the verdict, which says which of those writes took effect.
//
// If two workers offer a blob with the same number, one wins, and the other carries
// out the winner's. Every write is conditional, so a plan may be carried out twice, or
// late. The journal is also the run's log, and it is what undo works from.
//
// An item that the script runs on is called a source. An attempt is all that a plan
// does for one source, and a change is what an attempt does to one row.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stokerhq/stoker/handlers/migrate/internal/script"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/history"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/internal/migration"
	"github.com/stokerhq/stoker/internal/sleep"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
)

// Host lets this program run migration scripts. cli.Main calls it; any other
// program that runs migrations must call it first in main, or in TestMain.
//
// Scripts run in a copy of the program, so that one which runs away cannot take
// the worker with it. In that copy, Host serves the worker and never returns.
// Otherwise it returns at once.
func Host() { script.Host() }

// Register has w run migration.batch. The program must have called [Host].
//
// Pass the result's LateWrites to content.Register. Through it, a run learns of a save that was
// made before the run reached its item, and applied afterwards.
func Register(w *worker.Worker) migration.Hooks {
	h := newHandler(w.Config().Account, newPace(w.Activity))
	h.retention = history.Retention(w.Config().History)
	w.Config().Metrics.MustRegister(h.items)
	w.Need(migration.Schema(), storage.Tables(collection.Table), history.Schema(), mediaindex.Schema())
	h.queue = w.Config().BulkQueue
	worker.HandleLong(w, h.step)

	runs := &watcher{store: h.store, queue: h.queue}
	w.Every(watchInterval, func(ctx context.Context) error { return runs.refresh(ctx, time.Now()) })
	return migration.Hooks{LateWrites: runs.observe, Prune: h.store.prune}
}

// batch is the job that takes one tenant through a run, or through the run's undo.
type batch struct {
	Run    string `json:"run"`
	Tenant string `json:"tenant"`
	Undo   bool   `json:"undo,omitzero"`

	// UndoRepeat is the value that the run's record will have. The sender writes
	// the record after it has sent this message.
	UndoRepeat int `json:"undoRepeat,omitzero"`

	// Late, unless it is empty, has the worker migrate only these writes, if they
	// are late. It then sends them on to LaterRuns, so that runs apply in their order.
	Late      []collection.Applied `json:"late,omitempty" maxItems:"10000"`
	LaterRuns []string             `json:"laterRuns,omitempty" maxItems:"10000"`
}

func (batch) Kind() string      { return migration.JobType }
func (b batch) Lane() jobs.Lane { return jobs.Lane{Tenant: b.Tenant, Key: b.Run} }

func (b batch) Validate() error { return errors.Join(checkID(b.Run), wire.CheckTenant(b.Tenant)) }

type handler struct {
	store *Store
	pool  *script.Pool
	pace  *pace
	items *prometheus.CounterVec

	retention history.Retention
	queue     string // Messages about late writes go here.

	latest atomic.Pointer[Script] // This saves each step from downloading the script.
}

func newHandler(account *storage.Account, pace *pace) *handler {
	h := &handler{store: NewStore(account), pool: script.NewPool(), pace: pace}
	h.items = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "stoker_migration_items_total", Help: "Items that migrations and their undoing have dealt with, by outcome.",
	}, []string{"outcome"})
	h.count(Counts{}, Counts{})
	return h
}

// count adds the difference between two counts to the metric.
func (h *handler) count(before, after Counts) {
	was := before.byOutcome()
	for outcome, n := range after.byOutcome() {
		h.items.WithLabelValues(string(outcome)).Add(float64(max(n-was[outcome], 0))) // A repeated undo lowers Kept.
	}
}

// step takes a tenant one chunk further. The worker saves the position after each step.
func (h *handler) step(ctx context.Context, job worker.Job, b batch, at *position) (done bool, err error) {
	if len(b.Late) > 0 {
		return h.stepLate(ctx, job, b)
	}
	run, err := h.admit(ctx, job, b)
	if run == nil {
		return true, err
	}
	began := time.Now()
	before := *at
	t := &tenantStep{handler: h, run: run, tenant: b.Tenant, journal: h.store.journal(run.ID, b.Tenant), undo: b.Undo}
	t.gentle = h.pace.editing(b.Tenant, len(at.Retry) > 0)
	if err := t.advance(ctx, at); err != nil {
		return false, err
	}
	if at.Failed > before.Failed && !b.Undo {
		if err := h.store.stopIfHopeless(ctx, run, b.Tenant, *at); err != nil {
			return false, err
		}
	}
	if at.ended(run, b.Undo) {
		h.pace.forget(b.Tenant)
		return true, h.store.recordEnd(ctx, run.ID, b.Tenant, *at)
	}
	if t.gentle {
		err = sleep.For(ctx, gentleTime(t.rows)-time.Since(began))
	}
	return false, err
}

// stepLate takes one step for a message about late writes.
func (h *handler) stepLate(ctx context.Context, job worker.Job, b batch) (done bool, err error) {
	run, err := h.store.record(ctx, b.Run)
	if err != nil {
		return false, err
	}
	if run != nil && run.migratesLateWrites() {
		t := &tenantStep{handler: h, run: run, tenant: b.Tenant, journal: h.store.journal(run.ID, b.Tenant)}
		done, err = t.migrateLate(ctx, b.Late, job.Version.Time())
		if err != nil || !done {
			return false, err
		}
	}
	return true, sendLate(ctx, h.store.account, h.queue, b.Tenant, b.LaterRuns, b.Late)
}

const (
	// sendTime is how long a sender has for all its messages before it counts as interrupted.
	sendTime = time.Minute

	// A message can arrive before its run's record is written. The worker polls for
	// the record this often, and then puts the message back in the queue.
	recordPolls        = 40
	recordPollInterval = 50 * time.Millisecond
)

// admit returns the run of a message, or nil if the message is to be dropped.
// A sender writes the record last, so a sender that is interrupted starts nothing.
func (h *handler) admit(ctx context.Context, job worker.Job, b batch) (*record, error) {
	for range recordPolls {
		run, err := h.store.record(ctx, b.Run)
		switch {
		case err != nil || run != nil && run.Halt == abandoned:
			return nil, err
		case run != nil && (run.Undo || !b.Undo) && run.UndoRepeat >= b.UndoRepeat:
			return run, nil
		}
		if err := sleep.For(ctx, recordPollInterval); err != nil {
			return nil, err
		}
	}
	if time.Since(job.Version.Time()) < sendTime {
		return nil, worker.Later(2 * time.Second)
	}
	if b.Undo {
		return nil, nil
	}
	// Record the run as abandoned. If the sender was only slow, its own write then
	// fails. Otherwise it would start a run that has lost this tenant's message.
	run, err := h.store.create(ctx, record{ID: b.Run, Started: job.Version.Time(), Halt: abandoned})
	if err != nil || run.Halt == abandoned {
		return nil, err
	}
	return run, nil
}

// script returns a run's script, and checks that nobody has changed it.
func (h *handler) script(ctx context.Context, run *record) (*Script, error) {
	if s := h.latest.Load(); s != nil && s.Hash == run.Hash {
		return s, nil
	}
	_, code, err := h.store.blobs.Read(ctx, scriptName(run.Hash), script.MaxSize)
	if err != nil {
		return nil, fmt.Errorf("the script of run %s: %w", run.ID, err)
	}
	if storage.Digest(string(code)) != run.Hash {
		return nil, worker.Invalid(fmt.Errorf("%s/%s has been changed since run %s began; cancel the run and start another", migration.Container, scriptName(run.Hash), run.ID))
	}
	s := &Script{Hash: run.Hash, code: string(code)}
	h.latest.Store(s)
	return s, nil
}
