package mediaindex

import (
	"context"
	"errors"
	"time"

	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/storage"
)

// writeRows makes each row describe its blob and show its total. A row that
// changes meanwhile is read again, and so is its blob.
func (s *Session) writeRows(ctx context.Context, tasks []*task) error {
	byHash := make(map[string]*task, len(tasks))
	for _, t := range tasks {
		byHash[t.hash] = t
	}
	err := s.index.Update(ctx, hashesOf(tasks), func(hashes []string) ([]storage.Write, error) {
		open := make([]*task, len(hashes))
		for i, hash := range hashes {
			open[i] = byHash[hash]
		}
		if err := s.findUnlisted(ctx, open); err != nil {
			return nil, err
		}
		writes := make([]storage.Write, len(open))
		err := parallel.Each(ctx, blobCalls, len(open), func(ctx context.Context, i int) (err error) {
			writes[i], err = s.decideRow(ctx, open[i])
			return err
		})
		return writes, err
	})
	for _, t := range tasks {
		t.checkBlob = false
	}
	return err
}

// decideRow runs beside others, and so only reads the views.
func (s *Session) decideRow(ctx context.Context, t *task) (storage.Write, error) {
	record := s.Record(t.hash)
	total := s.Total(t.hash)
	if readyToMove(t, record, total) {
		t.blob = t.ordered
		return storage.Write{}, nil
	}
	changed := false
	if mustCheckBlob(t, record, total) {
		description, err := s.checkBlob(ctx, t, record, total)
		t.missing = errors.Is(err, storage.ErrNotFound)
		if t.missing {
			return storage.Write{}, nil
		}
		if err != nil {
			return storage.Write{}, err
		}
		if record == nil {
			record = newRecord()
			t.inserted = true
		}
		if description != nil {
			record.describe(description, time.Now())
			t.changed = true
			changed = true
		}
	}
	if record != nil && s.Ledger.Holds(ledger.TotalKey(t.hash)) {
		changed = record.project(total, t.recount) || changed
	}
	if !changed {
		return storage.Write{}, nil
	}
	return storage.Put(t.hash, s.index.Row(t.hash), record.stored()), nil
}

// readyToMove reports whether the blob that this session has ordered into the
// trash can be moved without another check, and without a write to its row.
//
// Each call that moves the blob depends on the ETag in the order, so it fails
// where a check would have found a change. The row is then either removed, or
// brought up to date by the round that follows any other result.
func readyToMove(t *task, record *Record, total Total) bool {
	if t.ordered == nil || !record.describes(t.ordered) {
		return false
	}
	return total.TrashETag == t.ordered.ETag && !total.InTrash && total.Uses(record) == 0
}

func mustCheckBlob(t *task, record *Record, total Total) bool {
	switch {
	case t.path == "":
		return false
	case t.checkBlob || total.TrashETag != "":
		return true
	case record == nil:
		// If it is a blob after all, its event or the repair indexes it, with this count.
		return !total.IsPageLink(t.path)
	default:
		// Whoever inserted the row of a blob that was once missing may have died before checking again.
		return total.WasMissing
	}
}

// checkBlob describes a task's blob. It returns nil if the row describes that
// blob already, and [storage.ErrNotFound] if there is none.
func (s *Session) checkBlob(ctx context.Context, t *task, record *Record, total Total) (*description, error) {
	t.expectGone = false
	if t.unlisted {
		t.unlisted = false // If the row is read again, so is the blob.
		return nil, storage.ErrNotFound
	}
	known := ""
	if record != nil {
		known = record.BlobETag()
	}
	if total.TrashETag != "" { // Moving the blob takes properties that a conditional read does not return.
		var err error
		t.blob, err = s.stat(ctx, t.path)
		if err != nil || t.blob.ETag == known {
			return nil, err
		}
	}
	return s.describe(ctx, t.path, known)
}

// needsRemoval reports whether a blob is missing, and its row or its total does not show that yet.
func (s *Session) needsRemoval(t *task) bool {
	if t.again || !t.missing {
		return false
	}
	total := s.Total(t.hash)
	return s.index.Row(t.hash) != nil || t.hinted && !total.WasMissing || total.TrashETag != "" && !total.InTrash
}

// removeRows removes the index rows of missing blobs. The total is written
// first: it keeps a copy of the row, and its WasMissing warns any worker that
// saw the blob and has yet to insert a row.
func (s *Session) removeRows(ctx context.Context, tasks []*task) error {
	totalETags := map[string]string{}
	for _, t := range tasks {
		totalETags[t.hash] = etagOf(s.Ledger.Row(ledger.TotalKey(t.hash)))
	}
	err := s.updateTotals(ctx, tasks, func(t *task, total *Total) bool {
		if etagOf(s.Ledger.Row(ledger.TotalKey(t.hash))) != totalETags[t.hash] {
			s.startOver(t) // Our row may be older than this total, and must not overwrite its copy.
			return false
		}
		if record := s.Record(t.hash); record != nil {
			*total = record.saveIn(*total)
			if total.LockedETag != "" && total.LockedETag == record.BlobETag() {
				total.OrderDelete(total.LockedETag) // A stalled delete got through after it was cancelled.
			}
		}
		total.Path = t.path
		total.WasMissing = true
		total.InTrash = total.TrashETag != ""
		return true
	})
	if err != nil {
		return err
	}
	return s.deleteRows(ctx, filter(tasks, func(t *task) bool { return !t.again }))
}

// deleteRows deletes the rows that are still as their totals have saved them.
func (s *Session) deleteRows(ctx context.Context, tasks []*task) error {
	savedETags := map[string]string{}
	var absent []string
	for _, t := range tasks {
		savedETags[t.hash] = etagOf(s.index.Row(t.hash))
		if savedETags[t.hash] == "" {
			absent = append(absent, t.hash)
		}
	}
	// A row may have been inserted before the total said WasMissing.
	if err := s.index.Reread(ctx, absent...); err != nil {
		return err
	}
	err := s.index.UpdateEach(ctx, hashesOf(tasks), func(hash string, row *storage.Row) storage.Write {
		if row == nil || row.ETag != savedETags[hash] {
			return storage.Write{}
		}
		return storage.Delete(row)
	})
	if err != nil {
		return err
	}
	for _, t := range tasks {
		if s.index.Row(t.hash) != nil {
			s.startOver(t)
		} else if savedETags[t.hash] != "" {
			t.changed = true
		}
	}
	return nil
}

func etagOf(row *storage.Row) string {
	if row == nil {
		return ""
	}
	return row.ETag
}
