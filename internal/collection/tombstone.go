package collection

import (
	"context"

	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/storage"
)

// deleteKind says where the rank of a tombstone comes from.
type deleteKind int

const (
	unconditional deleteKind = iota // from [Change.Delete]
	conditional                     // from [Decision.Delete]
)

// writeTombstones records the deletes of one kind. With each tombstone it
// records the row that the delete is about to remove: see [Removal].
func (c *commit) writeTombstones(ctx context.Context, ids []string, kind deleteKind) error {
	rankOf := func(id string) Rank {
		if kind == conditional {
			return c.progress[id].decision.Delete
		}
		return c.progress[id].Delete
	}
	ids = filter(ids, func(id string) bool { return rankOf(id) != Rank{} })
	if len(ids) == 0 {
		return nil
	}
	var latest int64
	for _, id := range ids {
		latest = max(latest, rankOf(id).Nanos)
	}
	// The watermark goes first. A save that finds it low after its insert relies
	// on any later delete to see that row.
	if err := ledger.RaiseWatermark(ctx, c.ledger, c.Type, latest); err != nil {
		return err
	}

	err := c.updateEntries(ctx, ids, func(ids []string) ([]storage.Write, error) {
		if kind == unconditional { // A conditional delete keeps to the row that it was decided on.
			if err := c.readRowsToDelete(ctx, ids); err != nil {
				return nil, err
			}
		}
		var writes []storage.Write
		for _, id := range ids {
			entry, changed := withTombstone(c.item(id), rankOf(id))
			if changed {
				writes = append(writes, c.putEntry(entry))
				c.progress[id].wroteTombstone = true
			}
		}
		return writes, nil
	})
	// A row must be seen after its tombstone is written. Removing it under its
	// ETag does that. Any other row has to be read again.
	c.rows.Forget(filter(ids, func(id string) bool { return !c.item(id).Deleted })...)
	return err
}

// readRowsToDelete reads rows afresh. One that was read ahead would not do: the
// tombstone records the row before any write has proved it. To save calls, this
// read may instead pass over more rows than others do.
func (c *commit) readRowsToDelete(ctx context.Context, ids []string) error {
	const overRead = 4
	usual := c.rows.OverRead
	c.rows.OverRead = overRead
	defer func() { c.rows.OverRead = usual }()
	return c.rereadRows(ctx, ids)
}

// withTombstone returns an item's entry with a delete recorded, or false if
// there is nothing to record.
func withTombstone(item Item, rank Rank) (Entry, bool) {
	entry := item.Entry
	outranked := item.Row != nil && item.Stamp.Above(rank)
	switch {
	case entry.Covers(rank):
		return entry, false // This is a repeat, or a later delete has been here.
	case outranked && item.Stamp.ByApplication():
		return entry, false // The application has written since, so the delete will be refused.
	}
	entry.Tombstone = rank
	if item.Row != nil && !outranked {
		entry.recordRemoval(item.Row)
	}
	return entry, true
}

// belowWatermark returns the items whose time a tombstone could cover. It reads
// the collection's watermark: a time that none of its tombstones is after. That
// one read spares a batch the reads of its entries.
func (s *Session) belowWatermark(ctx context.Context, ids []string, nanos func(id string) int64) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	watermark, err := s.Watermarks.Read(ctx, s.Tenant, s.Type)
	if err != nil {
		return nil, err
	}
	return filter(ids, func(id string) bool { return nanos(id) <= watermark }), nil
}
