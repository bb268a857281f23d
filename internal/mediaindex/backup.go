package mediaindex

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// Backup is what is known of a path that neither its blob nor the items can tell.
type Backup struct {
	Path string

	// Props are the index row, without its bookkeeping. If the path has no row,
	// Unindexed is set, and they hold only the alt text.
	Props     storage.Props
	Unindexed bool

	// Own is what the application has counted itself, and Deltas the sum of the media.ref jobs.
	Own, Deltas int64
}

// BackupOf returns the backup of an index row, which may be nil, and of its
// total, which must have been read after it.
func BackupOf(row *storage.Row, total Total) Backup {
	record := RecordOf(row)
	if record == nil {
		props := storage.Props{"altText": storage.String(total.Alt)}
		return Backup{Path: total.Path, Props: props, Unindexed: true, Deltas: total.Own + total.Deltas}
	}
	if record.Ahead(total) {
		total = total.rebuiltFrom(record)
	}
	return Backup{Path: record.Path(), Props: record.Props, Own: total.OwnCount(record), Deltas: total.Deltas}
}

// Import gives paths the rows, alt text and manual counts that their backups
// have. The uses by items stay as they were counted. A path that the same version
// has set before is left alone, so that a repeat undoes no later change.
func (s *Session) Import(ctx context.Context, version jobs.Version, backups []Backup) error {
	byHash := make(map[string]Backup, len(backups))
	for _, b := range backups {
		byHash[storage.Digest(b.Path)] = b
	}
	hashes := slices.Collect(maps.Keys(byHash))

	err := s.updateTotals(ctx, s.tasksFor(hashes), func(t *task, total *Total) bool {
		if total.Imported == version.Nanos {
			return false
		}
		byHash[t.hash].setTotal(total, version)
		return true
	})
	if err != nil {
		return err
	}
	indexed := slices.DeleteFunc(slices.Clone(hashes), func(hash string) bool { return byHash[hash].Unindexed })
	err = s.index.UpdateEach(ctx, indexed, func(hash string, row *storage.Row) storage.Write {
		record := RecordOf(row)
		if record == nil {
			record = newRecord()
		}
		if record.notes.Imported == version.Nanos {
			return storage.Write{}
		}
		byHash[hash].setRecord(record, version)
		record.project(s.Total(hash), false)
		return storage.Put(hash, row, record.stored())
	})
	if err != nil {
		return err
	}
	if err := s.Project(ctx, hashes...); err != nil {
		return err
	}
	return s.AnnounceRows(ctx, indexed...)
}

func (b Backup) setTotal(t *Total, version jobs.Version) {
	t.Imported = version.Nanos
	t.Path = b.Path
	t.Deltas = b.Deltas
	t.Own = 0
	t.OwnFrom = ""
	t.Saved = nil
	t.UsedAt = 0
	if used := b.Props.Time("lastUsedAt"); !used.IsZero() {
		t.UsedAt = used.UnixNano()
	}
	if version.After(t.AltVersion) {
		t.Alt = b.Props["altText"].Text()
		t.AltVersion = version
	}
}

func (b Backup) setRecord(r *Record, version jobs.Version) {
	alt := r.Props["altText"].Text()
	r.Props = maps.Clone(b.Props)
	r.notes.Imported = version.Nanos
	r.notes.Added = b.Props.Int("refCount") - b.Own
	r.notes.Inherited = 0
	if r.notes.AltVersion.After(version) {
		r.Props["altText"] = storage.String(alt)
		return
	}
	r.notes.AltVersion = version
	r.notes.AltHash = altHash(b.Props["altText"].Text())
}

// TrashUnused moves to the trash those of the blobs that have no use and were not
// written after a time. A later use brings one back. It returns the paths that stay.
func (s *Session) TrashUnused(ctx context.Context, before time.Time, paths ...string) (stayed []string, err error) {
	strayUses, err := s.StrayUses(ctx, paths...)
	if err != nil {
		return nil, err
	}
	tasks := s.freshTasks(paths)
	if err := s.index.Read(ctx, hashesOf(tasks)...); err != nil {
		return nil, err
	}
	err = parallel.Each(ctx, blobCalls, len(tasks), func(ctx context.Context, i int) (err error) {
		tasks[i].blob, err = s.Find(ctx, tasks[i].path)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = s.updateTotals(ctx, tasks, func(t *task, total *Total) bool {
		record := s.Record(t.hash)
		if t.blob == nil || total.Uses(record) > 0 || strayUses[t.path] || Newer(t.blob, record, before) {
			return false
		}
		total.Path = t.path
		total.OrderDelete(t.blob.ETag)
		return true
	})
	if err != nil {
		return nil, err
	}
	if err := s.FinishDeletes(ctx, paths...); err != nil {
		return nil, err
	}
	for _, t := range tasks {
		if s.Record(t.hash) != nil {
			stayed = append(stayed, t.path)
		}
	}
	return stayed, nil
}
