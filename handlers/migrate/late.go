package migrate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
)

// A late write is a save, create, patch or restore that was made before a run
// reached its item, and was applied after that. It is in the old shape. The run
// migrates it with a plan and a verdict like those of any chunk, which it adds to
// the end of the tenant's journal without moving its place in the scan.

var errOvertaken = errors.New("a write from before the run arrived late, and another run has changed the item since; check the item's shape")

// lateItem is an item that may hold a late write, and what the journal says of it.
type lateItem struct {
	write collection.Applied

	// reached is when the run first migrated the item, or found nothing to do for it.
	reached time.Time

	// previous is the run's latest attempt that changed the item, if there is one.
	previous *attempt

	// examined holds the [collection.Stamp.Origin] of each late state that the script failed on or left alone.
	examined []string
}

// migrateLate takes one step for a message about late writes. It is done when
// it finds nothing left to migrate, so a repeat of the message changes nothing.
func (t *tenantStep) migrateLate(ctx context.Context, writes []collection.Applied, sent time.Time) (done bool, err error) {
	at, err := t.latestPosition(ctx)
	if err != nil || at.UndoEnd > 0 {
		return true, err
	}
	items, err := t.lookUp(ctx, at, writes)
	if err != nil {
		return false, err
	}
	plan, err := t.planLate(ctx, at, items)
	if err != nil {
		return false, err
	}
	if len(plan.Attempts)+len(plan.Examined) > 0 {
		at.wroteLast = true
		return false, t.carryOut(ctx, &at, func() (*journalBlob, error) { return plan, nil })
	}
	if at.Blobs == 0 && at.Phase == halted {
		return true, nil // The run does not cover this tenant.
	}
	if at.Phase != migrating {
		return true, t.store.recordEnd(ctx, t.run.ID, t.tenant, at)
	}

	if slices.ContainsFunc(writes, func(w collection.Applied) bool { return at.mayYetMiss(w.ID, sent) }) {
		// The waits double, because the run may have stalled.
		return false, worker.Later(min(max(time.Since(sent), time.Second), time.Hour))
	}
	return true, nil
}

// latestPosition returns the end of the journal, after finishing any work that its last blob leaves.
func (t *tenantStep) latestPosition(ctx context.Context) (at position, err error) {
	n, err := t.journal.length(ctx)
	if err != nil {
		return at, err
	}
	if n == 0 {
		tenants, err := t.store.tenants(ctx, t.run)
		if !slices.Contains(tenants, t.tenant) {
			at.Phase = halted
		}
		return at, err
	}
	at.Blobs = n - 1
	err = t.carryOut(ctx, &at, func() (*journalBlob, error) { return t.journal.mustRead(ctx, n-1) })
	t.sessions = nil
	return at, err
}

// lookUp returns the items that the run reached after their writes were made. It
// reads the journal backwards, and only as far as the time of the oldest write.
func (t *tenantStep) lookUp(ctx context.Context, at position, writes []collection.Applied) (map[string]*lateItem, error) {
	items := map[string]*lateItem{}
	oldest := time.Now()
	for _, write := range writes {
		if at.passed(write.ID) && !slices.Contains(at.Retry, write.ID) {
			items[write.ID] = &lateItem{write: write}
		}
		if write.Made.Before(oldest) {
			oldest = write.Made
		}
	}

	following := &journalBlob{Time: time.Now()}
	for n := at.Blobs - 1; n >= 0 && len(items) > 0 && !following.Time.Before(oldest); n-- {
		e, err := t.journal.mustRead(ctx, n)
		if err != nil {
			return nil, err
		}
		for id, item := range items {
			if item.previous == nil && e.Next.passed(id) {
				item.reached = e.Next.ReadAt
			}
			if origin, found := e.Examined[id]; found {
				item.examined = append(item.examined, origin)
			}
		}
		for _, a := range without(e.Attempts, following.Missed) {
			item := items[a.Source.ID]
			if item == nil || item.previous != nil {
				continue
			}
			item.previous = &a
			if written, found := following.Reached[a.Source.ID]; found {
				item.reached = written
			}
		}
		following = e
	}
	maps.DeleteFunc(items, func(_ string, item *lateItem) bool {
		sawNewShape := item.write.MatchedETag && item.previous != nil
		return sawNewShape || !item.write.Made.Before(item.reached)
	})
	return items, nil
}

// planLate runs the script on those of the items that still hold a late write.
func (t *tenantStep) planLate(ctx context.Context, at position, items map[string]*lateItem) (*journalBlob, error) {
	e := &journalBlob{Next: at, Late: true, PreviousLate: at.LastLate}
	e.Next.LastLate = at.Blobs + 1
	rows := t.session(t.run.Type).Rows()
	var sources []source
	size := 0
	for _, id := range slices.Sorted(maps.Keys(items)) {
		if size > chunkBytes {
			break // The next step takes the rest.
		}
		if err := rows.Read(ctx, id); err != nil {
			return nil, err
		}
		row := rows.Row(id)
		if row == nil || !items[id].isIn(row, t.run.ID) {
			rows.Forget(id)
			continue
		}
		overtaken, err := t.overtaken(ctx, items[id], row)
		if err != nil {
			return nil, err
		}
		if overtaken {
			t.fail(e, id, errOvertaken, nil)
			continue
		}
		sources = append(sources, items[id].source(row))
		size += sizeOf(row.Props)
	}
	if len(sources) == 0 {
		return e, nil
	}
	s, err := t.script(ctx, t.run)
	if err != nil {
		return nil, err
	}
	if _, err := t.evaluate(ctx, s, sources, e); err != nil {
		return nil, err
	}
	return e, t.checkTargets(ctx, e)
}

// isIn reports whether a row holds a late write that the run has yet to deal with.
func (l *lateItem) isIn(row *storage.Row, run string) bool {
	stamp := collection.StampOf(row)
	switch {
	case stamp.Run == run || !stamp.LastSave().Time().Before(l.reached) || slices.Contains(l.examined, stamp.Origin()):
		return false
	case l.previous == nil:
		return row.Timestamp.After(l.reached) // Otherwise the run has seen this very row.
	case l.savedAnew(stamp):
		return true
	}
	return slices.ContainsFunc(stamp.Patches, func(p collection.Patch) bool { return !l.migrated(p) && l.isLate(p) })
}

// overtaken reports whether a row is in a shape that another run gave it, so that
// neither the row nor the before-image is what this run's script expects.
func (t *tenantStep) overtaken(ctx context.Context, item *lateItem, row *storage.Row) (bool, error) {
	stamp := collection.StampOf(row)
	if item.previous != nil && !item.savedAnew(stamp) {
		// Only a patch is late. Sub shows whether another run wrote the row before the patch did.
		return stamp.LastSave().Sub > item.previous.Source.Stamp.LastSave().Sub, nil
	}
	if stamp.Run == "" {
		return false, nil
	}
	other, err := t.store.record(ctx, stamp.Run)
	return other != nil && other.Started.After(t.run.Started), err
}

// savedAnew reports whether the whole item has been saved since the previous attempt.
func (l *lateItem) savedAnew(stamp collection.Stamp) bool {
	return !stamp.LastSave().SameJob(l.previous.Source.Stamp.LastSave())
}

// migrated reports whether the previous attempt started from a row that held the patch.
func (l *lateItem) migrated(p collection.Patch) bool {
	_, found := l.previous.Source.Stamp.PatchOf(p.Rank())
	return found
}

func (l *lateItem) isLate(p collection.Patch) bool { return p.Time().Before(l.reached) }

// source returns the row as it would be if the run had never written it. Fields
// that still hold the run's result are taken from the previous before-image. So
// the script never sees its own result, and undo has an old shape to go back to.
func (l *lateItem) source(row *storage.Row) source {
	stamp := collection.StampOf(row)
	fields := collection.Item{Row: row, Stamp: stamp}.Draft().Fields()
	late := &lateSource{lateItem: l, current: fields, newer: map[string]bool{}}
	migrated := map[string]bool{}
	unmigrated := map[string]bool{}
	for _, p := range stamp.Patches {
		for _, tag := range p.Fields {
			late.newer[tag] = !l.isLate(p)
			migrated[tag] = l.previous != nil && l.isLate(p) && l.migrated(p)
			unmigrated[tag] = !migrated[tag]
		}
	}
	if l.previous != nil {
		beforeRow := l.previous.Source.before(row.Partition)
		before := collection.Item{Row: beforeRow, Stamp: collection.ReadStamp(beforeRow)}.Draft().Fields()
		if l.savedAnew(stamp) {
			fields = collection.Overlay(fields, before, migrated)
		} else {
			fields = collection.Overlay(before, fields, unmigrated)
		}
	}
	stamp.Literal = collection.Literals(fields)
	unmigratedRow := *row
	unmigratedRow.Props = stamp.Seal(row.Partition, row.Key, column.Pack(fields.Props, row.Props))
	src := sourceOf(&unmigratedRow)
	src.late = late
	return src
}

// lateSource is what a [source] has in addition if it holds a late write.
type lateSource struct {
	*lateItem
	current column.Fields // as the row has them

	// newer holds the tags of the fields that were patched after the run reached the
	// item. They are in the new shape already, and keep their values.
	newer map[string]bool
}

// adapt turns an attempt into one for a late write.
func (l *lateSource) adapt(a *attempt, run string) {
	a.Reached = l.reached
	a.Source.Note = run + " again after " + a.Source.Before.ETag
	a.Source.Stamp = a.Source.Stamp.WithNotes(a.Source.Note)
	if l.previous == nil {
		return
	}
	for _, old := range l.previous.Created {
		if slices.ContainsFunc(a.Created, func(c change) bool { return c.key() == old.key() }) {
			continue
		}
		if old.replacesItemOf(run) {
			old.Before = nil // The item is to go, and not to get its earlier fields back.
		}
		a.Dropped = append(a.Dropped, old)
	}
}

// withLatestSources replaces each source that the run migrated again, for a late
// write, with the last change to it. That is the one whose before-image undo must restore.
func (t *tenantStep) withLatestSources(ctx context.Context, at position, changes []change) ([]change, error) {
	open := map[string]int{}
	for i, c := range changes {
		open[c.ID] = i
	}
	for next := at.LastLate; next > at.Undone && len(open) > 0; {
		late, err := t.journal.mustReadChunk(ctx, next-1)
		if err != nil {
			return nil, err
		}
		for _, a := range late.applied {
			if i, found := open[a.Source.ID]; found {
				changes[i] = a.Source
				delete(open, a.Source.ID)
			}
		}
		next = late.previousLate
	}
	return changes, nil
}
