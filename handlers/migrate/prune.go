package migrate

import (
	"context"
	"time"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/migration"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/storage"
)

// pruneStep is how many blobs or rows one call of [Store.prune] deletes.
const pruneStep = 100

// prune removes a part of the runs that ended before cutoff: their logs, their old
// rows and their scripts. Such a run can no longer be undone. ledger.prune calls
// it until it has finished. It returns how many runs it removed completely.
func (s *Store) prune(ctx context.Context, cutoff time.Time) (removed int, finished bool, err error) {
	for row, err := range ledger.Open(s.account).Scan(ctx, ledger.MigrationRuns.Query()) {
		if err != nil {
			return 0, false, err
		}
		r, err := recordOf(row)
		if err != nil || !r.Pruning && !r.updated.Before(cutoff) {
			continue // A run with a damaged record stays, and does not hold up the others.
		}
		if r.Pruning {
			removed, err := s.pruneRun(ctx, r, row, cutoff)
			return removed, false, err
		}
		run, err := s.describe(ctx, r)
		if err != nil {
			return 0, false, err
		}
		if run.State.Active() || !run.Updated.Before(cutoff) {
			continue
		}
		// Pruning is set first, under the record's ETag, so that no undo starts on half a journal.
		r.Pruning = true
		_, err = ledger.MigrationRuns.In(s.account).Commit(ctx, storage.Put(r.ID, row, migration.EncodeRow(r)))
		return 0, false, ignoreStale(err)
	}
	return 0, true, nil
}

// pruneRun deletes some of a run's blobs and rows. Once they are all gone, it deletes the record.
func (s *Store) pruneRun(ctx context.Context, r *record, row *storage.Row, cutoff time.Time) (removed int, err error) {
	var blobs []*blobstore.Blob
	for blob, err := range s.blobs.List(ctx, blobstore.Listing{Prefix: migration.Folder(r.ID), PageSize: pruneStep}) {
		if err != nil {
			return 0, err
		}
		blobs = append(blobs, blob)
		if len(blobs) == pruneStep {
			break
		}
	}
	if len(blobs) > 0 {
		return 0, parallel.Each(ctx, 32, len(blobs), func(ctx context.Context, i int) error {
			return ignoreStale(s.blobs.Delete(ctx, blobs[i].Name, blobstore.If{}))
		})
	}

	var ends []storage.Write
	for end, err := range ledger.Open(s.account).Scan(ctx, ledger.MigrationEndsOf(r.ID)) {
		if err != nil {
			return 0, err
		}
		ends = append(ends, storage.Delete(end))
		if len(ends) == pruneStep {
			break
		}
	}
	if len(ends) > 0 {
		_, err := ledger.MigrationEnds.In(s.account).Commit(ctx, ends...)
		return 0, ignoreStale(err)
	}

	if err := s.pruneScript(ctx, r, cutoff); err != nil {
		return 0, err
	}
	_, err = ledger.MigrationRuns.In(s.account).Commit(ctx, storage.Delete(row))
	if err != nil {
		return 0, ignoreStale(err)
	}
	return 1, nil
}

// pruneScript deletes a run's script, unless another run has it too. Starting a
// run writes the script again, so it is too new to be deleted while that run has no record yet.
func (s *Store) pruneScript(ctx context.Context, r *record, cutoff time.Time) error {
	script, err := s.blobs.Find(ctx, scriptName(r.Hash))
	if script == nil || !script.Modified.Before(cutoff) {
		return err
	}
	for row, err := range ledger.Open(s.account).Scan(ctx, ledger.MigrationRuns.Query()) {
		if err != nil {
			return err
		}
		other, err := recordOf(row)
		if err == nil && other.ID != r.ID && other.Hash == r.Hash {
			return nil
		}
	}
	return ignoreStale(s.blobs.Delete(ctx, script.Name, blobstore.If{Match: script.ETag}))
}

// ignoreStale drops the error of a write that another worker came before. The next step reads again.
func ignoreStale(err error) error {
	if storage.Stale(err) {
		return nil
	}
	return err
}
