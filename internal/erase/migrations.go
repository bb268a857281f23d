package erase

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/migration"
	"github.com/stokerhq/stoker/internal/stores"
)

// leaveMigrations takes the tenant out of each run, which can then end, and be undone, without it.
func (t Tenant) leaveMigrations(ctx context.Context, r *run, s stores.Store) error {
	for folder, err := range blobstore.Open(r.Account, s.Resource.Name).List(ctx, blobstore.Listing{Prefix: migration.RunsFolder, Folders: true}) {
		if err != nil {
			return err
		}
		runID := migration.RunOf(folder.Name)
		err := r.editBlob(ctx, s.Resource.Name, migration.TenantsBlob(runID), migration.MaxBlobSize, func(blob *blobstore.Blob, text []byte) ([]byte, error) {
			var tenants []string
			if err := json.Unmarshal(text, &tenants); err != nil {
				return nil, fmt.Errorf("%s is damaged: %w", blob.Name, err)
			}
			at := slices.Index(tenants, t.Name)
			if at < 0 {
				return nil, nil
			}
			tenants = slices.Delete(tenants, at, at+1)
			// The record goes first, because only the list shows that there is something to do.
			if err := r.change(0, func() error { return migration.SetTenantCount(ctx, r.Account, runID, len(tenants)) }); err != nil {
				return nil, err
			}
			return json.Marshal(tenants)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eraseFromJournals also keeps the undo of a migration from bringing the item back.
func (i Item) eraseFromJournals(ctx context.Context, r *run, s stores.Store) error {
	editors := map[string]*migration.JournalEditor{} // by run
	listing, owns := s.Blobs(i.Tenant)
	for blob, err := range blobstore.Open(r.Account, s.Resource.Name).List(ctx, listing) {
		if err != nil {
			return err
		}
		if !owns(blob.Name) {
			continue
		}
		runID := migration.RunOf(blob.Name)
		if editors[runID] == nil {
			editors[runID], err = migration.NewJournalEditor(ctx, r.Account, runID, i.Item)
			if err != nil {
				return err
			}
		}
		err := r.editBlob(ctx, s.Resource.Name, blob.Name, migration.MaxBlobSize, func(_ *blobstore.Blob, data []byte) ([]byte, error) {
			return editors[runID].Edit(data)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", blob.Name, err)
		}
	}
	return nil
}

// eraseFromMigrationEnds removes the item's id where it is the last that a run has read.
func (i Item) eraseFromMigrationEnds(ctx context.Context, r *run, s stores.Store) error {
	query, _ := s.Rows(i.Tenant)
	for row, err := range r.scan(ctx, ledger.Table, query) {
		if err != nil {
			return err
		}
		lastRead, err := migration.LastRead(row)
		if err != nil {
			return err
		}
		if lastRead != i.ID {
			continue
		}
		err = r.change(1, func() error { return migration.ForgetLastRead(ctx, r.Account, row) })
		if err != nil {
			return err
		}
	}
	return nil
}
