package mediaindex

import (
	"context"
	"slices"
	"strings"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/storage"
)

// Someone may delete the ledger, or restore an older one. The index then knows
// more than the totals do, and projecting must not lower its counts.
//
// An index row notes the revision that was projected onto it, so the loss shows
// as a revision that the total never had. A plain counter would hide that, since
// the next jobs would use the lost numbers again. So a session's first write to a
// total jumps to the current time, and the total remembers the gap.

// maxGaps is how many sessions may write a total after a loss before one of them has to project it.
const maxGaps = 8

// gap is a range of revisions that a total skipped, without its two ends.
type gap struct {
	From int64 `json:"from,omitzero"`
	To   int64 `json:"to"`

	// Items and Deltas are the total's counts at From.
	Items  int64 `json:"items,omitzero"`
	Deltas int64 `json:"deltas,omitzero"`
}

// Put returns the write that makes t the next revision of its total, which s
// must have read. t.Path must be set.
func (s *Session) Put(t Total) storage.Write {
	key := ledger.TotalKey(storage.Digest(t.Path))
	row := s.Ledger.Row(key)
	next := max(t.Revision+1, s.opened.UnixMicro())
	if next > t.Revision+1 {
		stored := TotalOf(row)
		kept := t.Gaps[max(0, len(t.Gaps)+1-maxGaps):]
		t.Gaps = append(slices.Clone(kept), gap{From: t.Revision, To: next, Items: stored.Items, Deltas: stored.Deltas})
	}
	t.Revision = next
	return storage.Put(key, row, t.props())
}

// Ahead reports whether the row has seen a revision that t has not had. If t
// was read after the row, the ledger has been deleted or replaced by an older one.
func (r *Record) Ahead(t Total) bool {
	_, skipped := t.gapAround(r.notes.Revision)
	return skipped || r.notes.Revision > t.Revision
}

func (t Total) gapAround(revision int64) (gap, bool) {
	for _, g := range t.Gaps {
		if g.From < revision && revision < g.To {
			return g, true
		}
	}
	return gap{}, false
}

// rebuiltFrom returns t with the counts that a row that is ahead of it
// remembers, plus what jobs have added to t since the loss.
func (t Total) rebuiltFrom(r *Record) Total {
	var newItems, newDeltas int64
	if g, skipped := t.gapAround(r.notes.Revision); skipped {
		newItems = max(0, t.Items-g.Items)
		newDeltas = t.Deltas - g.Deltas
	}
	t.Deltas = r.notes.Deltas + newDeltas
	if r.notes.Items > 0 {
		t.Floor = r.notes.Items + newItems
	} else if r.notes.Deltas == 0 {
		// A row of the first release does not say where its count came from. It may all be a manual count.
		t.Deltas += r.notes.Added
	}
	t.Own = r.notes.Inherited
	t.OwnFrom = r.notes.HeirOf
	t.Revision = max(t.Revision, r.notes.Revision)
	t.Gaps = nil
	return t
}

// rebuildTotals rebuilds the totals that their rows are ahead of. Each total
// must have been read after its row.
func (s *Session) rebuildTotals(ctx context.Context, tasks []*task) error {
	return s.updateTotals(ctx, tasks, func(t *task, total *Total) bool {
		record := s.Record(t.hash)
		if !record.Ahead(*total) {
			return false
		}
		*total = total.rebuiltFrom(record)
		total.Path = t.path
		return true
	})
}

// Rebuild is [Session.Project] for a repair that has just counted the references
// of all the tenant's items. It also drops each total's Floor.
func (s *Session) Rebuild(ctx context.Context, hashes ...string) error {
	if err := s.Project(ctx, hashes...); err != nil {
		return err
	}
	err := s.updateTotals(ctx, s.tasksFor(hashes), func(_ *task, total *Total) bool {
		changed := total.Floor != 0
		total.Floor = 0
		return changed
	})
	if err != nil {
		return err
	}
	return s.Project(ctx, hashes...)
}

// RestoreLost restores a used blob that went to the trash by a delete which the
// ledger has forgotten, and reports whether it did. It costs a listing, so it is for repairs.
func (s *Session) RestoreLost(ctx context.Context, path string) (bool, error) {
	prefix := TrashName(path, "")
	var newest *blobstore.Blob
	for blob, err := range s.trash.List(ctx, blobstore.Listing{Prefix: prefix}) {
		if err != nil {
			return false, err
		}
		ofThisPath := !strings.ContainsAny(blob.Name[len(prefix):], "@/")
		if ofThisPath && (newest == nil || blob.Modified.After(newest.Modified)) {
			newest = blob
		}
	}
	if newest == nil {
		return false, nil
	}
	hash := storage.Digest(path)
	err := s.updateTotals(ctx, []*task{{hash: hash}}, func(_ *task, total *Total) bool {
		// A total that has seen the blob disappear has forgotten nothing.
		if total.WasMissing || total.TrashETag != "" || total.Uses(nil) == 0 {
			return false
		}
		total.OrderDelete(newest.Name[len(prefix):])
		total.InTrash = true
		return true
	})
	if err != nil {
		return false, err
	}
	err = s.Project(ctx, hash)
	return s.Record(hash) != nil, err
}
