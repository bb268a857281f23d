package repair

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stokerhq/stoker/internal/control"
	"github.com/stokerhq/stoker/internal/history"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
)

// pruneState is the checkpoint of ledger.prune.
type pruneState struct {
	// PreviousHorizon is the horizon as this run found it.
	PreviousHorizon time.Time `json:"previous,omitzero"`

	Stage stageName `json:"stage,omitempty"`

	// Partition is the last one found in the ledger. If it is a tenant's, TenantStage says how far that has come.
	Partition   string    `json:"partition,omitempty"`
	Tenant      string    `json:"tenant,omitempty"`
	TenantStage stageName `json:"part,omitempty"`

	// After is where a key range or a listing goes on, and Cursor where a query does.
	After  string         `json:"after,omitempty"`
	Cursor storage.Cursor `json:"cursor,omitzero"`

	Result PruneReport `json:"result"`
}

// Report is what the job logs and answers when it ends: see [worker.HandleLong].
func (s *pruneState) Report() any { return s.Result }

type pruner struct {
	Config
	account   *storage.Account
	queues    []string
	retention history.Retention
}

func newPruner(w worker.Config, cfg Config) *pruner {
	return &pruner{cfg, w.Account, append(slices.Clone(w.Queues), w.BulkQueue), history.Retention(w.History)}
}

func (p *pruner) step(ctx context.Context, _ worker.Job, _ jobs.LedgerPrune, state *pruneState) (done bool, err error) {
	return stepThrough(ctx, pruneRun{p, state}.stages(), &state.Stage)
}

// pruneRun is a ledger.prune that is under way.
type pruneRun struct {
	*pruner
	*pruneState
}

// stages is all that is pruned. To add a store, add a stage here or to
// [pruneRun.tenantStages], usually one call of deleteRows or deleteBlobs, and a
// count to [PruneReport]. A test compares the stages with the registry of package stores.
func (r pruneRun) stages() []stage {
	return []stage{
		{name: "horizon", step: r.raiseHorizon},
		{name: "retention", step: r.ifCMS(r.settleRetention)},
		{name: "tenants", step: r.pruneTenants, formerIndex: 1},
		{name: "trash", step: r.ifCMS(r.pruneTrash), formerIndex: 2},
		{name: "payloads", step: r.prunePayloads, formerIndex: 3},
		{name: "results", step: r.pruneResults, formerIndex: 4},
		{name: "transient", step: r.pruneTransient, formerIndex: 5},
		{name: "history", step: r.ifCMS(r.pruneVersions)},
		{name: "migrations", step: r.ifCMS(r.pruneMigrations)},
		{name: "cancelled", step: r.finishCancellations},
	}
}

// tenantStages run for each tenant of the ledger. The entries go before the
// totals, so that a row which was put back restores its pictures before the trash is emptied.
func (r pruneRun) tenantStages() []stage {
	return []stage{
		{name: "receipts", step: r.pruneReceipts},
		{name: "entries", step: r.ifCMS(r.pruneEntries), formerIndex: 1},
		{name: "totals", step: r.ifCMS(r.pruneTotals), formerIndex: 2},
	}
}

// ifCMS passes over a stage on a replica without the CMS, which may share the checkpoint with others.
func (r pruneRun) ifCMS(step stepFunc) stepFunc {
	if r.CMS {
		return step
	}
	return func(context.Context) (bool, error) {
		r.After = ""
		r.Cursor = storage.Cursor{}
		return true, nil
	}
}

// raiseHorizon goes first, so that a job is refused before the rows that would
// show it to be a repeat are gone. It asks the service for the time: a worker whose
// own clock was a month ahead would empty the trash, and expire every job for a month.
func (r pruneRun) raiseHorizon(ctx context.Context) (finished bool, err error) {
	_, now, err := messaging.Open(r.account, r.queues[0]).Depth(ctx)
	if err != nil {
		return false, err
	}
	store := control.New(r.account)
	r.PreviousHorizon, err = store.Horizon(ctx)
	if err != nil {
		return false, err
	}
	r.Result.Horizon = now.Add(-wire.Retention).UTC()

	// A paused job must not die of age, so what would show it to be a repeat stays until it has run.
	oldestPaused, err := waiting.New(r.account).OldestPaused(ctx)
	if err != nil {
		return false, err
	}
	if !oldestPaused.IsZero() && oldestPaused.Before(r.Result.Horizon) {
		r.Result.Horizon = oldestPaused.Truncate(time.Second).UTC()
	}
	return true, store.RaiseHorizon(ctx, r.Result.Horizon)
}

// cutoff is the time before which things are deleted.
func (r pruneRun) cutoff() time.Time { return r.Result.Horizon.Add(-ledger.ClockMargin) }

func (r pruneRun) finishCancellations(ctx context.Context) (finished bool, err error) {
	found, next, err := waiting.New(r.account).EnqueueCancelled(ctx, r.queues, r.Cursor)
	if err != nil {
		return false, err
	}
	r.Result.Cancelled += found
	r.Cursor = next
	return next.Done(), nil
}

func (r pruneRun) pruneTenants(ctx context.Context) (finished bool, err error) {
	if r.Tenant == "" {
		r.Tenant, r.Partition, err = nextTenant(ctx, ledger.Open(r.account), r.Partition)
		return r.Partition == "", err
	}
	tenantFinished, err := stepThrough(ctx, r.tenantStages(), &r.TenantStage)
	if err != nil {
		return false, fmt.Errorf("tenant %q: %w", r.Tenant, err)
	}
	if tenantFinished {
		r.Tenant = ""
	}
	return false, nil
}
