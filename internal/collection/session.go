// Package collection writes the items of one tenant and type.
//
// An item is a row of ContentItems and, if it was ever deleted or used media, an
// [Entry] in the ledger. [Session.Commit] keeps the two consistent. Content jobs,
// migrations, undo and repairs all write through it, so start reading there.
package collection

import (
	"context"

	"github.com/stokerhq/stoker/internal/callopt"
	"github.com/stokerhq/stoker/internal/history"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// Table holds the content.
const Table = "ContentItems"

// CountersTable holds the last sequential id of each collection.
const CountersTable = "Counters"

// Session is one batch's work on a collection. It remembers the rows and entries
// that it has read or written, and is for one goroutine.
type Session struct {
	jobs.Collection

	// MaxReadBytes, unless it is zero, bounds each read of several rows. A
	// larger one fails with [storage.ErrTooLarge].
	MaxReadBytes int64

	// Retention matters only if it is off. The session then keeps no versions.
	Retention history.Retention

	// Watermarks may be replaced by a reader that other sessions share.
	Watermarks *ledger.WatermarkReader

	history *history.Store
	table   *storage.Table
	rows    *storage.View
	ledger  *storage.View
	media   *mediaindex.Session
	parsed  map[string]*parsed // by id
}

// Open starts a session that knows nothing yet.
func Open(account *storage.Account, c jobs.Collection) *Session {
	media := mediaindex.Open(account, c.Tenant)
	return &Session{
		Collection: c,
		Watermarks: ledger.NewWatermarkReader(account),
		history:    history.Open(account, c),
		table:      account.Table(Table),
		rows:       account.Table(Table).Partition(c.Partition()).View(),
		ledger:     media.Ledger,
		media:      media,
		parsed:     map[string]*parsed{},
	}
}

// Rows is the view of the collection, for reading. Write through [Session.Commit].
func (s *Session) Rows() *storage.View { return s.rows }

// Item returns an item as the session last saw it.
func (s *Session) Item(id string) Item { return s.parse(id).item(false) }

// Read fetches the rows that the session lacks, and then their entries. In that
// order an id with neither is unused: a deleted row has its tombstone before it goes.
func (s *Session) Read(ctx context.Context, ids ...string) error {
	if err := s.readRows(ctx, ids); err != nil {
		return err
	}
	return s.ReadEntries(ctx, ids...)
}

// RereadEntries fetches entries afresh.
func (s *Session) RereadEntries(ctx context.Context, ids ...string) error {
	s.ledger.Forget(s.entryKeys(ids)...)
	return s.ReadEntries(ctx, ids...)
}

// ReadEntries fetches the entries that the session lacks.
func (s *Session) ReadEntries(ctx context.Context, ids ...string) error {
	ids = filter(ids, func(id string) bool { return !s.holdsEntry(id) })
	if err := s.ledger.Read(ctx, s.entryKeys(ids)...); err != nil {
		return err
	}
	s.forgetPendingTotals(ids)
	// A row that was read before its delete would pass for one that was put back.
	return s.rereadRows(ctx, filter(ids, func(id string) bool { return s.Item(id).PutBack }))
}

func (s *Session) readRows(ctx context.Context, ids []string) error {
	if s.MaxReadBytes > 0 && len(ids) > 1 {
		ctx = callopt.WithReadLimit(ctx, s.MaxReadBytes)
	}
	return s.rows.Read(ctx, ids...)
}

func (s *Session) rereadRows(ctx context.Context, ids []string) error {
	s.rows.Forget(ids...)
	return s.readRows(ctx, ids)
}

// forgetPendingTotals is for entries that were just read. Only a total that is
// read after an entry may clear that entry's pending list.
func (s *Session) forgetPendingTotals(ids []string) {
	for _, id := range ids {
		for _, hash := range s.Item(id).Entry.Pending {
			s.ledger.Forget(ledger.TotalKey(hash))
		}
	}
}

// updateEntries is [storage.View.Update] on the entries of some items.
func (s *Session) updateEntries(ctx context.Context, ids []string, decide func(ids []string) ([]storage.Write, error)) error {
	idOf := make(map[string]string, len(ids))
	for _, id := range ids {
		idOf[s.entryKey(id)] = id
	}
	return s.ledger.Update(ctx, s.entryKeys(ids), func(keys []string) ([]storage.Write, error) {
		open := make([]string, len(keys))
		for i, key := range keys {
			open[i] = idOf[key]
		}
		return decide(open)
	})
}

// putEntry returns the write that replaces an entry, if it is still as it was read.
func (s *Session) putEntry(e Entry) storage.Write {
	key := s.entryKey(e.ID)
	return storage.Put(key, s.ledger.Row(key), e.props())
}

func (s *Session) holdsEntry(id string) bool { return s.ledger.Holds(s.entryKey(id)) }

func (s *Session) entryETag(id string) string { return etagOf(s.ledger.Row(s.entryKey(id))) }

func (s *Session) entryKey(id string) string { return ledger.ItemKey(s.Type, id) }

func (s *Session) entryKeys(ids []string) []string {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = s.entryKey(id)
	}
	return keys
}

// parse returns an item's row and entry. It parses each again only if its ETag has changed.
func (s *Session) parse(id string) *parsed {
	p := s.parsed[id]
	if p == nil {
		p = &parsed{name: jobs.Item{Tenant: s.Tenant, Type: s.Type, ID: id}, entryKey: s.entryKey(id)}
		s.parsed[id] = p
	}
	p.setRow(s.rows.Row(id))
	row := s.ledger.Row(p.entryKey)
	if etagOf(row) != p.entryETag {
		p.entry = EntryOf(row)
		p.entryETag = etagOf(row)
	}
	return p
}

func etagOf(row *storage.Row) string {
	if row == nil {
		return ""
	}
	return row.ETag
}
