package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// A shared item is one that several sources ask for, such as a tag. It belongs to
// the run and to none of them. So it is not removed when the write of a source
// fails, and undo removes it last, once it knows which sources it had to keep.

var errStillUsed = errors.New("an item that asked for it is kept")

// sharedOrigin is the [change.Origin] of every shared item of a run.
func sharedOrigin(run string) string { return run + " shared" }

// checkShared returns the shared items that a plan has created. It blocks each
// source that asked for one which is missing. An item that someone else created
// in the meantime serves just as well.
func (a *applier) checkShared(plan *journalBlob) (made []change) {
	missing := map[itemKey]bool{}
	for _, c := range plan.Shared {
		item := a.session(c.Type).Item(c.ID)
		missing[c.key()] = !item.Exists()
		if hasNote(item.Row, c.Origin) {
			made = append(made, c)
		}
	}
	for _, attempt := range plan.Attempts {
		for _, key := range attempt.Uses {
			if !missing[key] {
				continue
			}
			a.blocked[attempt.Source.ID] = true
			if refusal := a.session(key.Type).Rows().Rejected(key.ID); refusal != nil {
				a.refused[attempt.Source.ID] = fmt.Errorf("cannot create %s %q: %w", key.Type, key.ID, refusal)
			}
		}
	}
	return made
}

// undoShared is the last step of an undo. It removes the run's shared items,
// except for those that a kept source asked for.
func (t *tenantStep) undoShared(ctx context.Context, at position) (*journalBlob, error) {
	changes, stillUsed, err := t.sharedItems(ctx, at)
	if err != nil {
		return nil, err
	}
	e := &journalBlob{Next: at}
	e.Next.Phase = undone
	changes, err = t.leftToUndo(ctx, e, changes)
	if err != nil {
		return nil, err
	}
	for part := range slices.Chunk(changes, largestChunk) {
		t.sessions = nil // This bounds the rows that are in memory.
		unused := slices.DeleteFunc(slices.Clone(part), func(c change) bool { return stillUsed[c.key()] })
		kept, err := t.revert(ctx, unused, t.namesRun)
		if err != nil {
			return nil, err
		}
		for _, c := range part {
			if stillUsed[c.key()] {
				kept[c.key()] = errStillUsed
			}
		}
		t.countUndone(e, part, kept)
	}
	return e, nil
}

// sharedItems reads the whole journal. It returns the shared items that the run
// created, without their fields, and those that the present undo found in use.
func (t *tenantStep) sharedItems(ctx context.Context, at position) (changes []change, stillUsed map[itemKey]bool, err error) {
	stillUsed = map[itemKey]bool{}
	listed := map[itemKey]bool{}
	for n := at.Blobs - 1; n >= 0; n-- {
		e, err := t.journal.mustRead(ctx, n)
		if err != nil {
			return nil, nil, err
		}
		if e.Next.UndoRepeat == at.UndoRepeat {
			for _, key := range e.StillUsed {
				stillUsed[key] = true
			}
		}
		for _, c := range e.SharedMade {
			if !listed[c.key()] { // An item is created again if an editor deletes it during the run.
				listed[c.key()] = true
				c.Fields = nil
				changes = append(changes, c)
			}
		}
	}
	return changes, stillUsed, nil
}
