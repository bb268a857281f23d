package migrate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/control"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/migration"
	"github.com/stokerhq/stoker/internal/parallel"
)

// State is where a run stands. Its text is what `stoker migrate status` shows.
type State string

// The states in which a run that was started can end, and that of an undo in progress.
// Use [State.Active] to ask whether the workers have more to do.
const (
	Done      State = "done" // Every item was seen, though some may have failed.
	Cancelled State = "cancelled"
	Stopped   State = "stopped" // The run ended early, because nearly every item failed.
	Undoing   State = "undoing"
	Undone    State = "undone"
)

const (
	running   State = "running"
	stopping  State = "stopping"  // The workers are finishing their current chunks.
	abandoned State = "abandoned" // The start was interrupted, and nothing was changed.
)

// Active reports whether workers have more to do.
func (s State) Active() bool { return s == running || s == stopping || s == Undoing }

// Run describes one run of a migration, and its progress.
type Run struct {
	ID     string `json:"id"`
	Script string `json:"script"`
	Hash   string `json:"hash"`
	Type   string `json:"type"`
	State  State  `json:"state"`

	// TenantsDone counts the tenants that the run has finished. Once undo is asked for, it counts those that are undone.
	Tenants     int `json:"tenants"`
	TenantsDone int `json:"tenantsDone"`

	Counts `json:",inline"`

	Started time.Time `json:"started"`
	Updated time.Time `json:"updated"`

	// Stalled is set for an active run that has got no further for minutes.
	Stalled bool `json:"stalled,omitzero"`
}

const stalledAfter = 3 * time.Minute

// Run returns one run. An unknown id is an error.
func (s *Store) Run(ctx context.Context, id string) (Run, error) {
	r, err := s.find(ctx, id)
	if err != nil {
		return Run{}, err
	}
	return s.describe(ctx, r)
}

// Runs returns the latest runs, the newest first. Each takes up to two queries.
func (s *Store) Runs(ctx context.Context, limit int) ([]Run, error) {
	var records []*record
	for row, err := range ledger.Open(s.account).Scan(ctx, ledger.MigrationRuns.Query()) {
		if err != nil {
			return nil, err
		}
		r, err := recordOf(row)
		if err != nil {
			return nil, err
		}
		if !r.Pruning {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b *record) int { return b.Started.Compare(a.Started) })
	runs := make([]Run, min(len(records), max(limit, 0)))
	err := parallel.Each(ctx, 8, len(runs), func(ctx context.Context, i int) (err error) {
		runs[i], err = s.describe(ctx, records[i])
		return err
	})
	return runs, err
}

func (s *Store) describe(ctx context.Context, r *record) (Run, error) {
	p, err := s.progress(ctx, r)
	run := Run{ID: r.ID, Script: r.Script, Hash: r.Hash, Type: r.Type, Tenants: r.Tenants, Started: r.Started, Updated: p.updated}
	cutShort := false
	for _, at := range p.tenants {
		run.Counts = run.plus(at.Counts)
		cutShort = cutShort || at.Phase == halted
		if at.ended(r, r.Undo) {
			run.TenantsDone++
		}
	}
	active := run.TenantsDone < r.Tenants
	switch {
	case r.Undo && active:
		run.State = Undoing
	case r.Undo:
		run.State = Undone
	case r.Halt != "" && active:
		run.State = stopping
	case active:
		run.State = running
	case cutShort || r.Halt == abandoned:
		run.State = r.Halt
	default:
		run.State = Done
	}
	run.Stalled = run.State.Active() && time.Since(run.Updated) > stalledAfter
	return run, err
}

// progress is the furthest known position of each tenant that has begun.
type progress struct {
	tenants map[string]position
	updated time.Time
}

func (p *progress) advance(tenant string, at position, when time.Time) {
	if at.Blobs > p.tenants[tenant].Blobs {
		p.tenants[tenant] = at
	}
	if when.After(p.updated) {
		p.updated = when
	}
}

func (s *Store) progress(ctx context.Context, r *record) (progress, error) {
	p := progress{tenants: map[string]position{}, updated: r.updated}
	ended := 0
	for row, err := range ledger.Open(s.account).Scan(ctx, ledger.MigrationEndsOf(r.ID)) {
		if err != nil {
			return p, err
		}
		at, err := migration.DecodeRow[position](row)
		if err != nil {
			return p, err
		}
		p.advance(row.Props["tenant"].Text(), at, row.Timestamp)
		if at.ended(r, r.Undo) {
			ended++
		}
	}
	if ended == r.Tenants {
		return p, nil
	}
	points, err := control.New(s.account).Checkpoints(ctx, jobPrefix(r.ID))
	for _, point := range points {
		var at position
		if err := json.Unmarshal(point.State, &at); err != nil {
			return p, fmt.Errorf("the checkpoint of %s is damaged: %w", point.Job.ID, err)
		}
		p.advance(point.Job.Tenant, at, point.Updated)
	}
	return p, err
}

// failing reports whether at least nine in ten of the items have failed.
func failing(c Counts) bool { return c.Failed > 0 && c.Failed*10 >= c.Seen()*9 }

// hopeless reports whether a run is failing, on too many items for that to be bad luck.
func hopeless(c Counts) bool { return c.Failed >= 25 && failing(c) }

// stopIfHopeless stops a hopeless run. It adds up all tenants, because each may have few items.
func (s *Store) stopIfHopeless(ctx context.Context, r *record, tenant string, at position) error {
	if r.Halt != "" || !failing(at.Counts) {
		return nil
	}
	p, err := s.progress(ctx, r)
	p.advance(tenant, at, time.Time{})
	var total Counts
	for _, at := range p.tenants {
		total = total.plus(at.Counts)
	}
	if err != nil || !hopeless(total) {
		return err
	}
	return s.halt(ctx, r.ID, Stopped)
}
