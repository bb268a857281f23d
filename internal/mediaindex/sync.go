package mediaindex

import (
	"context"
	"errors"
	"fmt"
)

// maxRounds is several times what the longest way takes: into the trash and back.
const maxRounds = 32

// Hint says how [Session.Refresh] is likely to find its blobs. It affects only the number of calls.
type Hint int

// The hints.
const (
	Any Hint = iota
	New
	Deleted
)

// Project makes index rows match their totals, indexes the blobs that have no
// row, and restores those that are in the trash and used again. It uses the
// totals that s holds, and reads the others. A locked blob is no error.
func (s *Session) Project(ctx context.Context, hashes ...string) error {
	return s.project(ctx, hashes, false)
}

// Recount is [Session.Project] that also zeroes what the application has counted itself.
func (s *Session) Recount(ctx context.Context, hashes ...string) error {
	err := s.updateTotals(ctx, s.tasksFor(hashes), func(_ *task, total *Total) bool {
		changed := total.Own != 0
		total.Own = 0
		return changed
	})
	if err != nil {
		return err
	}
	return s.project(ctx, hashes, true)
}

func (s *Session) project(ctx context.Context, hashes []string, recount bool) error {
	if err := s.ReadTotals(ctx, hashes...); err != nil {
		return err
	}
	// That a row is absent counts only if it was seen after the total changed.
	if err := s.index.Reread(ctx, hashes...); err != nil {
		return err
	}
	tasks := s.tasksFor(hashes)
	for _, t := range tasks {
		t.recount = recount
	}
	if err := s.run(ctx, tasks); err != nil {
		return err
	}
	return s.announceProjected(ctx, tasks)
}

// Refresh makes index rows match their blobs as they are now, and projects.
// It ignores other tenants' paths. If the service refuses to move a blob to or
// from the trash, the others are finished and the error is [blobstore.ErrLocked].
func (s *Session) Refresh(ctx context.Context, hint Hint, paths ...string) error {
	tasks := s.freshTasks(paths)
	for _, t := range tasks {
		t.expectGone = hint == Deleted
	}
	open := tasks
	if hint != Deleted {
		// An inserted row needs its total read afterwards anyway. So the rows of
		// blobs that probably exist are written first, and the totals read once.
		if hint == New {
			s.index.Guess(hashesOf(tasks)...)
		}
		if err := s.writeRows(ctx, tasks); err != nil {
			return err
		}
		if err := s.recheckTotals(ctx, tasks); err != nil {
			return err
		}
		if err := s.removeRows(ctx, filter(tasks, s.needsRemoval)); err != nil {
			return err
		}
		open = s.unfinished(tasks)
	}
	if err := s.run(ctx, open); err != nil {
		return err
	}
	// A row does not say whether it was announced, so every blob that a job names is.
	if err := s.announce(ctx, tasks); err != nil {
		return err
	}
	var locked []error
	for _, t := range tasks {
		if t.locked != nil {
			locked = append(locked, fmt.Errorf("blob %q: %w", t.path, t.locked))
		}
	}
	return errors.Join(locked...)
}

// FinishDeletes is [Session.Refresh] for the job that has ordered the deletes.
// One that the service refuses is cancelled, which sets its total's LockedETag.
func (s *Session) FinishDeletes(ctx context.Context, paths ...string) error {
	tasks := s.freshTasks(paths)
	for _, t := range tasks {
		t.deleting = true
	}
	if err := s.run(ctx, tasks); err != nil {
		return err
	}
	return s.announce(ctx, filter(tasks, func(t *task) bool { return t.changed || s.Record(t.hash) == nil }))
}

// run repeats [Session.round] until nothing is left to do for any task.
func (s *Session) run(ctx context.Context, tasks []*task) error {
	for n := 0; len(tasks) > 0; n++ {
		if n == maxRounds {
			return fmt.Errorf("blob %q or its index row keeps changing", tasks[0].path)
		}
		if err := s.round(ctx, tasks); err != nil {
			return err
		}
		tasks = s.unfinished(tasks)
	}
	return nil
}

// round brings the blobs, their rows and their totals one step closer together.
// No transaction spans the three, so the order of its phases is what keeps
// workers from undoing each other's work.
func (s *Session) round(ctx context.Context, tasks []*task) error {
	// 1. Read the totals. Whoever changes one later runs a round of their own.
	if err := s.ReadTotals(ctx, hashesOf(tasks)...); err != nil {
		return err
	}

	// 2. Read each row, then check its blob, then write the row under its ETag.
	// In this order an older description can never replace a newer one.
	if err := s.writeRows(ctx, tasks); err != nil {
		return err
	}

	// 3. Read the total again after an insert, because a count or a delete that
	// found no row has left its work to us. Also read it again if the row is
	// ahead of it, to tell a faster worker from a ledger that was lost.
	suspect := filter(tasks, func(t *task) bool { return t.inserted || s.rowIsAhead(t) })
	if err := s.recheckTotals(ctx, suspect); err != nil {
		return err
	}

	// 4. Remove the rows of missing blobs: write the total, then delete the row.
	if err := s.removeRows(ctx, filter(tasks, s.needsRemoval)); err != nil {
		return err
	}

	// 5. Carry out, undo or cancel the deletes that the totals order. A blob
	// that this deletes is known to be missing, and has its row removed as in 4.
	return s.moveBlobs(ctx, filter(tasks, s.hasDeleteOrder))
}

func (s *Session) rowIsAhead(t *task) bool {
	record := s.Record(t.hash)
	return record != nil && t.path != "" && record.Ahead(s.Total(t.hash))
}

// recheckTotals reads totals again, after their rows and blobs. The later phases
// need the total to be read first, so a task that may have work there starts over.
func (s *Session) recheckTotals(ctx context.Context, tasks []*task) error {
	if err := s.Ledger.Reread(ctx, totalKeys(hashesOf(tasks))...); err != nil {
		return err
	}
	lost := filter(tasks, s.rowIsAhead)
	if err := s.rebuildTotals(ctx, lost); err != nil {
		return err
	}
	for _, t := range tasks {
		total := s.Total(t.hash)
		// A delete may have passed while there was no row for it to remove.
		mayBeDeleted := total.WasMissing && (t.inserted || t.hinted)
		// A row that is older than its total must not overwrite the copy that the total holds.
		toRemove := t.missing && s.index.Row(t.hash) != nil
		if toRemove || total.TrashETag != "" || mayBeDeleted {
			s.startOver(t)
		}
	}
	return nil
}
