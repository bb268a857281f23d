package collection

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/history"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// DeleteKind is the [Rank.Kind] of a content.delete.
const DeleteKind = "delete"

// keepVersions stores the rows that writes are about to replace or remove, and
// the saves that lost. A write may still fail after that. No harm is done,
// because the row did exist, and it has the same key when it is kept again.
func (c *commit) keepVersions(ctx context.Context, ids []string, writes []storage.Write, decisionOf func(id string) Decision) error {
	if c.Retention.Off() {
		return nil
	}
	var versions []history.Version
	for _, write := range writes {
		item := c.item(write.Key)
		if item.Row != nil {
			versions = append(versions, item.outgoing())
		}
	}
	for _, id := range ids {
		versions = append(versions, c.item(id).superseded(decisionOf(id))...)
	}
	return c.history.Keep(ctx, versions)
}

// outgoing describes the item's row, which is about to be replaced or removed.
func (i Item) outgoing() history.Version {
	v := i.version()
	v.State = history.Replaced
	if i.isClaim() {
		v.Props = nil // The version was kept when the claim replaced it.
	} else if i.Deleted && !i.Entry.removes(i.Row) {
		v.State = history.Superseded // It is a late write, which had lost before it was made.
		v.Since = time.Time{}
	}
	if i.Deleted {
		v.Deletion = deletionBy(i.Entry.Tombstone)
	}
	return v
}

// superseded describes the saves that lost in a decision about the item.
func (i Item) superseded(d Decision) []history.Version {
	entry := i.Entry
	gone := !i.Exists() && d.Props == nil
	if d.Delete != (Rank{}) {
		entry.Tombstone = d.Delete
		gone = true
	}
	versions := make([]history.Version, len(d.Superseded))
	for n, props := range d.Superseded {
		row := &storage.Row{Key: i.ID, Props: props}
		stamp := ReadStamp(row)
		versions[n] = versionOf(row, stamp)
		versions[n].State = history.Superseded
		versions[n].Partial = stamp.Kind == PatchKind
		if gone && entry.Covers(stamp.Rank) {
			versions[n].Deletion = deletionBy(entry.Tombstone)
		}
	}
	return versions
}

// claimed returns the row that a conditional delete writes. Its stamp names the
// version that it replaces, so that the deletion can be recorded for that one.
func claimed(item Item, props storage.Props) storage.Props {
	stamp := ReadStamp(&storage.Row{Props: props})
	stamp.Claims = item.version().ID
	props = maps.Clone(props)
	props[wire.Bookkeeping] = stamp.value()
	return props
}

func (i Item) isClaim() bool { return i.Stamp.Claims != "" && !i.Stamp.Foreign }

// version describes the item's row, which must be there.
func (i Item) version() history.Version {
	v := versionOf(i.Row, i.Stamp)
	if i.isClaim() {
		v.ID = i.Stamp.Claims
	}
	v.Since = i.Row.Timestamp
	if v.Since.IsZero() { // The session wrote it, and has not read it since.
		v.Since = time.UnixMicro(i.Stamp.WrittenAt)
	}
	if i.Stamp.Foreign && !i.PutBack && i.Stamp.WrittenAt != 0 {
		v.Base = time.UnixMicro(i.Stamp.WrittenAt)
	}
	return v
}

// versionOf describes a row, given its effective stamp from [StampOf].
//
// The id of a job's version leaves out the job's time, which a sender may change
// when it tries again. It covers the fields, in case the job's id is used again.
func versionOf(row *storage.Row, stamp Stamp) history.Version {
	stored := stamp
	if stamp.Foreign {
		stored = ReadStamp(row)
	}
	v := history.Version{Item: row.Key, Props: row.Props, Origin: stored.Origin()}
	last := stamp.LastWrite()
	var identity string
	switch {
	case stamp.Foreign:
		v.Source = history.FromApplication
		v.Order = jobs.Version{Nanos: stamp.Latest().Nanos}
		identity = row.ETag
	case last.Sub > 0 || stamp.Run != "" || last.ID == "":
		// A migration keeps the rank of the job before it, but happened later.
		v.Source = history.FromMigration
		v.Order = jobs.Version{Nanos: max(stamp.Latest().Nanos+1, time.UnixMicro(stamp.WrittenAt).UnixNano())}
		identity = fmt.Sprintf("%s %d %d %s %s", stamp.Hash, stamp.Nanos, stamp.Sub, stamp.Run, stamp.ID)
	default:
		v.Author = jobAuthor(last.Rank)
		v.Order = stamp.Latest().Version // A write that came late made a row that also holds later ones.
		identity = stamp.Hash + " " + last.ID
		if stamp.Partial {
			identity += " partial"
		}
	}
	v.ID = storage.Digest(identity)[:16]
	return v
}

// Origin identifies the jobs whose writes the row holds: see [history.Version.Origin].
func (s Stamp) Origin() string {
	if s.Partial {
		return "" // The job has another version, for the fields that it won. Both are to be shown.
	}
	var tags []string
	add := func(job Rank, digest string) {
		if job.ID != "" {
			tags = append(tags, Tag(job.ID+"\x00"+job.Kind+"\x00"+digest))
		}
	}
	add(s.LastSave(), s.Digest)
	for _, p := range s.Patches {
		add(p.Rank(), p.Digest)
	}
	return strings.Join(tags, " ")
}

func jobAuthor(r Rank) history.Author {
	return history.Author{Source: history.FromJob, Job: r.ID, Actor: r.Actor, Order: r.Version}
}

func deletionBy(tombstone Rank) *history.Deletion {
	// The first release stored no kind. A migration deletes with the rank of the row, one Sub higher.
	firstReleaseJob := tombstone.Kind == "" && tombstone.Sub == 0 && tombstone.ID != ""
	if tombstone.Kind != DeleteKind && !firstReleaseJob {
		return &history.Deletion{Author: history.Author{Source: history.FromMigration, Order: jobs.At(time.Now())}}
	}
	return &history.Deletion{Author: jobAuthor(tombstone)}
}

// Columns returns a row's properties without its stamp, ready to be saved again.
func Columns(row *storage.Row) column.Fields {
	columns := column.Fields{Props: maps.Clone(row.Props)}
	delete(columns.Props, wire.Bookkeeping)
	columns.Literal = Draft{Stamp: ReadStamp(row), row: row.Props}.Fields().Literal
	return columns
}

// History is the store of the collection's versions, for reading.
func (s *Session) History() *history.Store { return s.history }

// Timeline reads an item's row afresh, and then its other versions. Only the
// current version has its Props: see [history.Store.Load].
func (s *Session) Timeline(ctx context.Context, id string) (history.Timeline, error) {
	s.rows.Forget(id)
	if err := s.Read(ctx, id); err != nil {
		return nil, err
	}
	return s.history.Timeline(ctx, id, s.Item(id).Current())
}

// Current returns the item's row as a version, or nil if it has none or is being deleted.
func (i Item) Current() *history.Version {
	if i.Row == nil || i.isClaim() {
		return nil
	}
	current := i.version()
	current.State = history.Current
	return &current
}
