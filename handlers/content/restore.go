package content

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stokerhq/stoker/internal/callopt"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/history"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/internal/parts"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
)

// restoresAtOnce is how many restores share a commit, if their rows are small.
const restoresAtOnce = 32

// applyInOrder applies edits that are in the order of their versions. A restore
// runs after the item's edits before it, because it may need a version that they leave.
func (s *Store) applyInOrder(ctx context.Context, c jobs.Collection, edits []*edit) error {
	for items := groupBy(edits, byItem); len(items) > 0; {
		var others, later [][]*edit
		var restores []*edit
		for _, edits := range items {
			n := slices.IndexFunc(edits, func(e *edit) bool { return e.restore != nil })
			if n < 0 {
				others = append(others, edits)
				continue
			}
			if n > 0 {
				others = append(others, edits[:n])
			}
			restores = append(restores, edits[n])
			if n+1 < len(edits) {
				later = append(later, edits[n+1:])
			}
		}
		if err := s.applyItems(ctx, c, others); err != nil {
			return err
		}
		for some := range slices.Chunk(restores, restoresAtOnce) {
			err := parts.Each(some, func(part []*edit) error { return s.restore(ctx, c, part) })
			if err != nil {
				return err
			}
		}
		items = later
	}
	return nil
}

func (s *Store) applyItems(ctx context.Context, c jobs.Collection, items [][]*edit) error {
	return s.inParts(ctx, c, items, func(session *collection.Session, part [][]*edit) error {
		return apply(ctx, session, part)
	})
}

// restore gives the edits, which are for different items, the fields of their
// versions. It then applies them as saves. It fails with [storage.ErrTooLarge]
// if the versions are too large to hold together.
func (s *Store) restore(ctx context.Context, c jobs.Collection, edits []*edit) error {
	if err := s.loadVersions(ctx, c, edits); err != nil {
		return err
	}
	loaded := slices.DeleteFunc(slices.Clone(edits), func(e *edit) bool { return e.outcome.Err != nil })
	err := s.applyItems(ctx, c, groupBy(loaded, byItem))
	for _, e := range edits {
		e.columns.Props = nil
		e.version = nil
	}
	return err
}

// loadVersions gives each restore its version, or else a refusal as its outcome.
func (s *Store) loadVersions(ctx context.Context, c jobs.Collection, edits []*edit) error {
	if len(edits) > 1 {
		ctx = callopt.WithReadLimit(ctx, freeBytes)
	}
	ids := make([]string, len(edits))
	for i, e := range edits {
		ids[i] = e.id
	}
	// The rows are read before their history: see [history.Store.Timeline].
	session := collection.Open(s.account, c)
	if err := session.Read(ctx, ids...); err != nil {
		return err
	}
	current := make([]*history.Version, len(ids))
	for i, id := range ids {
		current[i] = session.Item(id).Current()
	}
	return parallel.Each(ctx, restoresAtOnce, len(edits), func(ctx context.Context, i int) error {
		return edits[i].loadVersion(ctx, session.History(), current[i])
	})
}

func (e *edit) loadVersion(ctx context.Context, store *history.Store, current *history.Version) error {
	timeline, err := store.Timeline(ctx, e.id, current)
	if err != nil {
		return err
	}
	version, refusal := e.chooseVersion(timeline)
	e.outcome.Err = refusal
	if refusal != nil {
		return nil
	}
	err = store.Load(ctx, version)
	if errors.Is(err, storage.ErrNotFound) {
		e.outcome.Err = worker.Refuse(CodeNotFound, "version %s of item %q has just passed its retention", version.ID, e.id)
		return nil
	}
	if err != nil {
		return err
	}
	if err := e.setVersion(version); err != nil {
		e.outcome.Err = worker.Invalid(err)
	}
	return nil
}

// chooseVersion returns the version that a restore is to save, or its refusal.
func (e *edit) chooseVersion(timeline history.Timeline) (*history.Version, error) {
	// A repeat keeps to what its first delivery chose, whatever has happened since.
	origin := collection.Stamp{Rank: e.rank, Digest: e.Digest}.Origin()
	own := timeline.Find(func(v history.Version) bool { return strings.Contains(v.Origin, origin) })
	if own != nil {
		return own, nil
	}

	if e.restore.Version == nil {
		last := timeline.Last()
		switch {
		case timeline.Exists():
			return nil, worker.Refuse(CodeExists, "item %q is not deleted; name the version to restore", e.id)
		case last == nil:
			return nil, worker.Refuse(CodeNotFound, "history holds no version of item %q", e.id)
		}
		return last, nil
	}
	named := timeline.Find(func(v history.Version) bool { return v.ID == *e.restore.Version })
	switch {
	case named == nil:
		return nil, worker.Refuse(CodeNotFound, "item %q has no version %.100q; it may have passed its retention", e.id, *e.restore.Version)
	case named.Partial:
		return nil, worker.Refuse(CodeNotFound, "version %s of item %q is a patch that lost, and not a whole item; send its fields as a patch", named.ID, e.id)
	}
	return named, nil
}

// setVersion takes a version's properties as they were stored, with their types.
func (e *edit) setVersion(v *history.Version) error {
	e.columns = collection.Columns(&storage.Row{Props: v.Props})
	e.unsealed = !e.columns.LeavesRoom()
	e.version = e.columns.Props
	e.columns.Props = column.Unpack(e.version)
	refs := collection.RefsIn(e.restore.Item, e.columns.Props)
	e.usesMedia = len(refs) > 0
	return refs.Check()
}
