package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/storage"
)

// These are the reasons for which undo keeps a row.
var (
	errEdited     = errors.New("it has been written since the run")
	errSourceKept = errors.New("the item that it was created for is kept")
)

func errLaterRun(run string) error {
	return fmt.Errorf("run %s has written it since; undo that run, and then this one again", run)
}

// undoChunk puts back one chunk of the run. The sources go first. If one has to be
// kept, so do the items that were created for it, because it may refer to them.
func (t *tenantStep) undoChunk(ctx context.Context, at position) (*journalBlob, error) {
	if at.Undone == 0 && at.UndoRepeat == 0 {
		at.UndoEnd = at.Blobs
	}
	if at.HasShared && at.Undone == at.UndoEnd {
		return t.undoShared(ctx, at)
	}
	done, err := t.journal.mustReadChunk(ctx, at.Undone)
	if err != nil {
		return nil, err
	}
	e := &journalBlob{Next: at}
	e.Next.Undone = done.next.Blobs
	lastChunk := done.next.Phase != migrating && done.next.Blobs >= at.UndoEnd
	if lastChunk && !at.HasShared {
		e.Next.Phase = undone
	}
	changes, err := t.withLatestSources(ctx, at, sources(done.applied))
	if err != nil {
		return nil, err
	}
	changes, err = t.leftToUndo(ctx, e, append(changes, created(done.applied)...))
	if err != nil {
		return nil, err
	}

	isCreation := func(c change) bool { return c.Origin != "" }
	kept, err := t.revert(ctx, slices.DeleteFunc(slices.Clone(changes), isCreation), t.namesRun)
	if err != nil {
		return nil, err
	}
	for _, a := range done.applied {
		if kept[a.Source.key()] == nil {
			continue
		}
		e.StillUsed = append(e.StillUsed, a.Uses...)
		for _, c := range a.Created {
			kept[c.key()] = errSourceKept
		}
	}
	creations := slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return !isCreation(c) || kept[c.key()] != nil })
	alsoKept, err := t.revert(ctx, creations, t.namesRun)
	if err != nil {
		return nil, err
	}
	maps.Copy(kept, alsoKept)
	t.countUndone(e, changes, kept)
	return e, nil
}

// countUndone counts each change as restored or kept, and logs those that are kept.
func (t *tenantStep) countUndone(e *journalBlob, changes []change, kept map[itemKey]error) {
	for _, c := range changes {
		reason := kept[c.key()]
		if reason == nil {
			e.Next.Restored++
			continue
		}
		e.Next.Kept++
		t.logItem(e, c.key(), Event{Outcome: Kept, Error: reason.Error()})
	}
}

// leftToUndo returns the changes that e is to take back. When an undo is repeated,
// those are the ones that it kept last time, and they cease to count as kept. The
// others must be left alone, because an editor may have deleted a restored item since.
func (t *tenantStep) leftToUndo(ctx context.Context, e *journalBlob, changes []change) ([]change, error) {
	if e.Next.UndoRepeat == 0 {
		return changes, nil
	}
	previous, err := t.journal.mustRead(ctx, e.Next.Blobs-e.Next.UndoChunks)
	if err != nil {
		return nil, err
	}
	kept := map[itemKey]bool{}
	for _, event := range previous.Log {
		kept[itemKey{event.Type, event.ID}] = true
	}
	changes = slices.DeleteFunc(changes, func(c change) bool { return !kept[c.key()] })
	e.Next.Kept -= len(changes)
	return changes, nil
}

// namesRun reports whether the run was the last to write a row.
func (t *tenantStep) namesRun(_ change, stamp collection.Stamp) bool { return stamp.Run == t.run.ID }

// stillOrphan reports whether a row is the very one that a change created. A later
// attempt may have created another under the same id.
func (t *tenantStep) stillOrphan(c change, stamp collection.Stamp) bool {
	return stamp.Run == t.run.ID && stamp.Rank == c.Stamp.Rank && stamp.HasNote(c.Origin)
}

// revert takes back the changes whose rows pass the test ours. For each of the
// others it returns the reason why the row was kept.
func (t *tenantStep) revert(ctx context.Context, changes []change, ours func(change, collection.Stamp) bool) (kept map[itemKey]error, err error) {
	kept = map[itemKey]error{}
	for itemType, ids := range idsByType(changes) {
		// The ledger is read before the rows, so that no tombstone is newer than the row that it is compared with.
		if err := t.session(itemType).ReadEntries(ctx, ids...); err != nil {
			return nil, err
		}
		t.rows += len(ids)
	}
	err = t.write(ctx, changes, func(item collection.Item, c change) (d collection.Decision) {
		delete(kept, c.key())
		switch {
		case c.Before == nil && !item.Exists():
			d.Delete = c.Stamp.Rank // The tombstone stops an insert that is still on its way.
		case !item.Exists() && c.replacesItemOf(t.run.ID): // It went when its first creation was taken back.
		case c.Before == nil && ours(c, item.Stamp):
			d.Delete = item.Stamp.Rank // Any later write outranks this tombstone, so the delete needs no ETag.
		case item.Row == nil && c.deleted(nil, item.Entry):
			d = t.restore(item, c, c.Stamp.Rank)
		case item.Exists() && ours(c, item.Stamp):
			d = t.restore(item, c, item.Stamp.Rank)
		case item.Exists() && t.isRestored(item.Row, c):
		case item.Exists() && item.Stamp.Run != "":
			kept[c.key()] = errLaterRun(item.Stamp.Run)
		default:
			kept[c.key()] = errEdited
		}
		return d
	})
	for _, c := range changes {
		if refusal := t.session(c.Type).Rows().Rejected(c.ID); refusal != nil {
			kept[c.key()] = refusal
		}
	}
	return kept, err
}

// restore writes a before-image, with a rank just above the given one. The stamp names
// the run that it named before, so that runs can be undone one after another, the latest first.
func (t *tenantStep) restore(item collection.Item, c change, above collection.Rank) collection.Decision {
	stamp := collection.StampOf(c.before(item.Collection().Partition()))
	stamp.Rank = above
	fields := fieldsOf(c.Before.Props)
	props, err := seal(item, fields, successor(stamp, stamp.Run, undoNote(t.run.ID)))
	if err != nil {
		return collection.Decision{Props: fields, Unsealed: true}
	}
	return collection.Decision{Props: props}
}

// isRestored reports whether an earlier delivery has put the row back.
func (t *tenantStep) isRestored(row *storage.Row, c change) bool {
	return c.Before != nil && (hasNote(row, undoNote(t.run.ID)) || maps.Equal(row.Props, fieldsOf(c.Before.Props)))
}
