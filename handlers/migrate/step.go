package migrate

import (
	"context"
	"fmt"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/jobs"
)

// tenantStep is the work on one chunk of one tenant of a run.
type tenantStep struct {
	*handler
	run     *record
	tenant  string
	journal journal
	undo    bool
	gentle  bool // The tenant's editors are at work.

	planned  idSet                          // The plan is to create these items.
	sessions map[string]*collection.Session // There is one for each type.
	rows     int                            // About this many have been read and written.
}

func (t *tenantStep) session(itemType string) *collection.Session {
	if t.sessions == nil {
		t.sessions = map[string]*collection.Session{}
	}
	if t.sessions[itemType] == nil {
		t.sessions[itemType] = collection.Open(t.store.account, jobs.Collection{Tenant: t.tenant, Type: itemType})
		t.sessions[itemType].Retention = t.retention
	}
	return t.sessions[itemType]
}

// advance moves a position on by one whole chunk. So a position that has been saved
// never lies between a plan and its verdict.
func (t *tenantStep) advance(ctx context.Context, at *position) error {
	if at.Blobs == 0 {
		// The message has no checkpoint, but others may have come before it. So it starts from the latest blob.
		n, err := t.journal.length(ctx)
		if err != nil {
			return err
		}
		at.Blobs = max(n-1, 0)
		at.wroteLast = n == 0
	}
	return t.carryOut(ctx, at, func() (*journalBlob, error) { return t.propose(ctx, *at) })
}

// carryOut does what the journal's blob at a position says, and moves the position
// past it. If there is no such blob yet, it offers the one that propose makes.
func (t *tenantStep) carryOut(ctx context.Context, at *position, propose func() (*journalBlob, error)) error {
	e, ours, err := t.readOrOffer(ctx, *at, propose)
	if err != nil {
		return err
	}
	if e.isPlan() {
		plan := e
		plan.Next.wroteLast = ours
		if !ours {
			t.sessions = nil // The rows that this worker has read may be older than the other worker's plan.
		}
		e, ours, err = t.readOrOffer(ctx, plan.Next, func() (*journalBlob, error) { return t.apply(ctx, plan) })
		if err != nil {
			return err
		}
	}
	// Orphans are removed only once their verdict is in the journal. The verdict that a
	// slow worker reaches by itself could be wrong.
	if len(e.Orphans) > 0 {
		t.sessions = nil
		if _, err := t.revert(ctx, e.Orphans, t.stillOrphan); err != nil {
			return err
		}
	}
	*at = e.Next
	at.wroteLast = ours
	return nil
}

// readOrOffer returns the journal's blob at a position. If there is none, it offers the one that propose makes.
func (t *tenantStep) readOrOffer(ctx context.Context, at position, propose func() (*journalBlob, error)) (e *journalBlob, ours bool, err error) {
	if !at.wroteLast {
		e, err = t.journal.read(ctx, at.Blobs)
		if e != nil || err != nil {
			return e, false, err
		}
	}
	offered, err := propose()
	if err != nil {
		return nil, false, err
	}
	e, err = t.journal.offer(ctx, at.Blobs, offered)
	if err != nil || e != offered {
		return e, false, err
	}
	t.count(at.Counts, e.Next.Counts)
	return e, true, nil
}

// propose makes the blob that should follow a position.
func (t *tenantStep) propose(ctx context.Context, at position) (*journalBlob, error) {
	switch {
	case at.Phase == migrating && (t.run.Halt != "" || t.run.Undo):
		at.Phase = halted
		at.Retry = nil
		return &journalBlob{Next: at}, nil
	case at.Phase == migrating:
		s, err := t.script(ctx, t.run)
		if err != nil {
			return nil, err
		}
		return t.plan(ctx, s, at)
	case at.ended(t.run, t.undo):
		return nil, fmt.Errorf("run %s has nothing left to do for tenant %q", t.run.ID, t.tenant)
	case at.Phase == undone:
		return t.undoChunk(ctx, at.repeatUndo(t.run.UndoRepeat))
	default:
		return t.undoChunk(ctx, at)
	}
}

// logItem adds a line to the run's log.
func (t *tenantStep) logItem(e *journalBlob, key itemKey, event Event) {
	event.Item = jobs.Item{Tenant: t.tenant, Type: key.Type, ID: key.ID}
	e.Log = append(e.Log, event)
}

// leave counts an item that the script left alone, and logs what it printed.
func (t *tenantStep) leave(e *journalBlob, id string, console []string) {
	t.markExamined(e, id)
	if !e.Late {
		e.Next.Unchanged++
	}
	if len(console) > 0 {
		t.logItem(e, itemKey{t.run.Type, id}, Event{Outcome: Unchanged, Console: console})
	}
}

// markExamined records that a late write has been dealt with, although its row does not show it.
func (t *tenantStep) markExamined(e *journalBlob, id string) {
	if !e.Late {
		return
	}
	if e.Examined == nil {
		e.Examined = map[string]string{}
	}
	e.Examined[id] = t.session(t.run.Type).Item(id).Stamp.Origin()
}

// fail counts and logs an item that stays as it was.
func (t *tenantStep) fail(e *journalBlob, id string, cause error, console []string) {
	e.Next.Failed++
	t.markExamined(e, id)
	t.logItem(e, itemKey{t.run.Type, id}, Event{Outcome: Failed, Error: cause.Error(), Console: console})
}
