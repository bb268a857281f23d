package tenant

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/parts"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// maxReadBytes bounds the rows that one batch reads, however small those are that it writes.
const maxReadBytes = 3 << 20

// itemChange is what a run wants an item to be.
type itemChange struct {
	id string

	// columns are the row without its stamp. If they have no Props, the item is deleted.
	columns column.Fields

	// mayReplace says whether a row that is there may be replaced or deleted.
	mayReplace func(*storage.Row) bool

	// mustExist leaves the item alone if it has been deleted.
	mustExist bool

	// probablyNew saves the read of the row.
	probablyNew bool

	// onlyFinish leaves the item as it is, and finishes an interrupted write.
	onlyFinish bool
}

// inParts calls do with a session for all the elements or, if their rows are too
// large to hold together, for a few at a time. do must be safe to repeat.
func inParts[T any](s Scope, c jobs.Collection, elements []T, do func(*collection.Session, []T) error) error {
	return parts.Each(elements, func(part []T) error {
		session := collection.Open(s.Account, c)
		session.MaxReadBytes = maxReadBytes
		return do(session, part)
	})
}

// commit makes the changes through the write path that jobs take, and notes how each ended.
func (r *run) commit(ctx context.Context, c jobs.Collection, changes []itemChange) error {
	if err := r.Pace.Wait(ctx, 2*len(changes)); err != nil { // Each row is read and written.
		return err
	}
	return inParts(r.Scope, c, changes, func(session *collection.Session, changes []itemChange) error {
		session.Retention = r.retention
		var deleted []string
		for _, change := range changes {
			if change.deletes() {
				deleted = append(deleted, change.id)
			} else if change.probablyNew {
				session.Rows().Assume(change.id)
			}
		}
		// A delete must be given its rank beforehand, and that depends on the row's.
		if err := session.Read(ctx, deleted...); err != nil {
			return err
		}
		planned := make([]collection.Change, len(changes))
		for i, change := range changes {
			planned[i] = r.plan(change, session.Item(change.id))
		}
		results, err := session.Commit(ctx, planned)
		if err != nil {
			return err
		}
		for i, result := range results {
			if !changes[i].onlyFinish {
				r.noteItem(changes[i], result, session.Rows().Written(result.ID))
			}
		}
		return nil
	})
}

func (c itemChange) deletes() bool { return c.columns.Props == nil && !c.onlyFinish }

// plan is given the item as it was read only if the change deletes it.
func (r *run) plan(change itemChange, read collection.Item) collection.Change {
	rank := collection.Rank{Version: r.version()}
	planned := collection.Change{ID: change.id, Earliest: rank, Latest: rank, NeedsEntry: true, Author: r.authorOf}
	if change.deletes() && read.Exists() && change.mayReplace(read.Row) {
		planned.Delete = r.rankAbove(read, collection.DeleteKind)
	}
	if change.columns.Props == nil {
		return planned
	}

	usesMedia := len(collection.RefsIn(read.Item, change.columns.Props)) > 0
	planned.NeedsEntry = usesMedia
	planned.Decide = func(item collection.Item) collection.Decision {
		switch {
		case item.Exists() && (holds(item.Row, change.columns) || !change.mayReplace(item.Row)):
			return collection.Decision{}
		case !item.Exists() && change.mustExist:
			return collection.Decision{}
		case !change.columns.LeavesRoom():
			return collection.Decision{Props: change.columns.Props, Unsealed: true}
		}
		fields := column.Fields{Props: column.Unpack(change.columns.Props), Literal: change.columns.Literal}
		draft := item.Draft().Save(collection.Write{Rank: r.rankAbove(item, r.command)}, fields)
		return collection.Decision{Props: draft.StoredAs(change.columns.Props).Seal(item, usesMedia)}
	}
	return planned
}

// rankAbove returns the run's rank, raised if an earlier write or delete had a fast clock.
func (r *run) rankAbove(item collection.Item, kind string) collection.Rank {
	rank := collection.Rank{Version: r.version(), Kind: kind, Actor: actorPrefix + r.command}
	rank.Nanos = max(rank.Nanos, item.Stamp.Latest().Nanos+1, item.Entry.Tombstone.Nanos+1)
	return rank
}

// authorOf picks out the items that this run, or the interrupted one that it finishes, has written.
func (r *run) authorOf(item collection.Item) (collection.Author, bool) {
	last := item.Entry.Tombstone
	if item.Exists() {
		last = item.Stamp.LastWrite().Rank
	}
	ours := strings.HasPrefix(last.Actor, actorPrefix) && last.Nanos >= r.began.UnixNano()
	return collection.Author{Job: last.ID, Actor: last.Actor}, ours
}

func (r *run) noteItem(change itemChange, result collection.Result, written bool) {
	_, ours := r.authorOf(result.Item)
	asPlanned := !result.Exists()
	if !change.deletes() {
		asPlanned = result.Exists() && (written || holds(result.Row, change.columns))
	}
	r.note(func(o *Outcome) {
		switch {
		case result.Rejected != nil:
			o.Rejected.addf("%s %q: %v", result.Type, result.ID, result.Rejected)
		case !asPlanned:
			o.Left.addf("%s %q, which was changed meanwhile", result.Type, result.ID)
		case change.deletes():
			o.Removed++
		case written || ours:
			o.Written++
		default:
			o.Unchanged++
		}
	})
	r.Advance(1)
}

// holds reports whether an item's row has exactly these columns.
func holds(row *storage.Row, columns column.Fields) bool {
	present := collection.Columns(row)
	return sameProps(present.Props, columns.Props) && slices.Equal(collection.Literals(present), collection.Literals(columns))
}

func sameProps(a, b storage.Props) bool { return maps.EqualFunc(a, b, sameValue) }

// sameValue allows for a string that is escaped in another way.
func sameValue(a, b storage.Value) bool { return a == b || a.Type == b.Type && a.Text() == b.Text() }
