package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/migration"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

func scriptName(hash string) string { return "scripts/" + hash + ".js" }

// jobPrefix starts the ids of a run's jobs, and so the keys of their checkpoints.
func jobPrefix(run string) string { return "migration:" + run + ":" }

// Store starts, follows, cancels and undoes the runs of an account.
type Store struct {
	account *storage.Account
	blobs   *blobstore.Container
}

// NewStore returns the store of an account.
func NewStore(account *storage.Account) *Store {
	return &Store{account: account, blobs: blobstore.Open(account, migration.Container)}
}

// Tenants returns the tenants that have items of a type. It reads one row of each partition.
func (s *Store) Tenants(ctx context.Context, itemType string) (tenants []string, err error) {
	for partition, err := range s.account.Table(collection.Table).Partitions(ctx, "") {
		if err != nil {
			return nil, err
		}
		tenant, partitionType, _ := strings.Cut(partition, ":")
		if partitionType == itemType && wire.CheckTenant(tenant) == nil {
			tenants = append(tenants, tenant)
		}
	}
	return tenants, nil
}

func checkTenants(script *Script, tenants []string) ([]string, error) {
	for _, tenant := range tenants {
		if err := (jobs.Collection{Tenant: tenant, Type: script.Type}).Validate(); err != nil {
			return nil, err
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(tenants))), nil
}

// Start begins a run through a queue, usually [jobs.BulkQueue], and returns its
// id. If it is interrupted, either the whole run takes place or none of it.
func (s *Store) Start(ctx context.Context, queue string, script *Script, tenants []string) (id string, err error) {
	tenants, err = checkTenants(script, tenants)
	if err != nil {
		return "", err
	}
	r := newRecord(script, len(tenants))
	if err := s.prepare(ctx, queue, &r, script, tenants); err != nil {
		return "", fmt.Errorf("the run was not started: %w", err)
	}
	stored, err := s.create(ctx, r)
	if err != nil {
		return "", fmt.Errorf("run %s may or may not have started; see `stoker migrate status`: %w", r.ID, err)
	}
	if stored.Halt == abandoned {
		return "", errors.New("the run was not started: sending it took over a minute, and the workers gave it up; try again")
	}
	return r.ID, nil
}

// prepare stores a run's script and tenants, and sends its messages. The messages do nothing until the run's record is written.
func (s *Store) prepare(ctx context.Context, queue string, r *record, script *Script, tenants []string) error {
	list, err := json.Marshal(tenants)
	if err != nil {
		return err
	}
	if err := s.blobs.Write(ctx, scriptName(r.Hash), []byte(script.code), blobstore.Upload{ContentType: "text/javascript"}); err != nil {
		return err
	}
	if err := s.blobs.Write(ctx, migration.TenantsBlob(r.ID), list, blobstore.Upload{ContentType: "application/json"}); err != nil {
		return err
	}
	return s.send(ctx, queue, r, tenants)
}

// send queues a message for each tenant. Each call uses a new job id, and so new
// checkpoints. That is safe, because several jobs may work on one journal.
func (s *Store) send(ctx context.Context, queue string, r *record, tenants []string) error {
	_, now, err := messaging.Open(s.account, queue).Depth(ctx) // This gives the service's time, in case our clock is wrong.
	if err != nil {
		return err
	}
	id := jobPrefix(r.ID) + nonce()
	return parallel.Each(ctx, 32, len(tenants), func(ctx context.Context, i int) error {
		// A shared producer would pack the jobs, and one replica would get them all.
		b := batch{Run: r.ID, Tenant: tenants[i], Undo: r.Undo, UndoRepeat: r.UndoRepeat}
		_, err := jobs.NewProducer(s.account, queue).Send(ctx, b, jobs.WithID(id), jobs.WithTime(now))
		return err
	})
}

func (s *Store) tenants(ctx context.Context, r *record) ([]string, error) {
	if r.Tenants == 0 {
		return nil, nil // A run that was abandoned may have no list.
	}
	return migration.Tenants(ctx, s.account, r.ID)
}

// Cancel stops a run once the workers have finished their current chunks. What the
// run has changed stays, and can be undone.
func (s *Store) Cancel(ctx context.Context, id string) error {
	run, err := s.Run(ctx, id)
	switch {
	case err != nil || run.State == stopping || run.State == Cancelled:
		return err
	case run.State != running:
		return fmt.Errorf("run %s is %s, so there is nothing to cancel", id, run.State)
	}
	return s.halt(ctx, id, Cancelled)
}

// Undo has the workers stop a run, and put back the rows that nobody has written
// since. [Store.Log] lists the others as [Kept]. Once it has finished, calling it
// again tries those once more.
func (s *Store) Undo(ctx context.Context, queue, id string) error {
	r, err := s.find(ctx, id)
	if err != nil {
		return err
	}
	if r.Halt == abandoned {
		return fmt.Errorf("run %s never started, so there is nothing to undo", id)
	}
	run, err := s.describe(ctx, r)
	if err != nil {
		return err
	}
	if run.State == Undone && run.Kept > 0 {
		r.UndoRepeat++
	}
	r.Undo = true
	if err := s.resend(ctx, queue, r); err != nil {
		return fmt.Errorf("undo was not started: %w", err)
	}
	return s.update(ctx, id, func(stored *record) {
		stored.Undo = true
		stored.UndoRepeat = max(stored.UndoRepeat, r.UndoRepeat)
	})
}

// Resume sends a run's messages again, for the tenants that have not ended. It is
// for messages that were lost or discarded, and harmless otherwise.
func (s *Store) Resume(ctx context.Context, queue, id string) error {
	r, err := s.find(ctx, id)
	if err != nil {
		return err
	}
	return s.resend(ctx, queue, r)
}

func (s *Store) resend(ctx context.Context, queue string, r *record) error {
	tenants, err := s.tenants(ctx, r)
	if err != nil {
		return err
	}
	p, err := s.progress(ctx, r)
	if err != nil {
		return err
	}
	return s.send(ctx, queue, r, slices.DeleteFunc(tenants, func(tenant string) bool { return p.tenants[tenant].ended(r, r.Undo) }))
}
