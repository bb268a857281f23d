package mediaindex

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/storage"
)

// TrashName is where the blob with that ETag waits in [TrashContainer].
func TrashName(path, etag string) string {
	const longest = 1024 - 64 // leaves room for the ETag
	if storage.Length(path) > longest {
		path = storage.Digest(path)
	}
	return path + "@" + etag
}

// Trashed undoes [TrashName]. The tenant is empty where the name had no room for the path.
func Trashed(name string) (tenant, hash, etag string) {
	i := strings.LastIndex(name, "@")
	path, etag := name[:max(i, 0)], name[i+1:]
	if tenant, _, ok := strings.Cut(path, "/"); ok {
		return tenant, storage.Digest(path), etag
	}
	return "", path, etag
}

// Newer reports whether a blob was written after t. Its time has only whole
// seconds, so within t's second it takes a sign from its index row, which may
// be nil, that the blob has been replaced since.
func Newer(blob *blobstore.Blob, r *Record, t time.Time) bool {
	if !blob.Modified.Equal(t.Truncate(time.Second)) {
		return blob.Modified.After(t)
	}
	return r != nil && r.notes.Blob != "" && (r.notes.Blob != blob.ETag || r.notes.Replaced > t.UnixNano())
}

// OrderDelete returns the write that orders a blob into the trash. s must hold
// its total. Once that is committed, call [Session.FinishDeletes].
func (s *Session) OrderDelete(blob *blobstore.Blob) storage.Write {
	hash := storage.Digest(blob.Name)
	s.ordered[hash] = blob
	total := s.Total(hash)
	total.Path = blob.Name
	total.OrderDelete(blob.ETag)
	return s.Put(total)
}

// moveResult says how far one step got with an order to delete a blob.
type moveResult int

const (
	atRest      moveResult = iota // There is nothing more to do for now.
	deleted                       // We have deleted the blob, so its row is to be removed.
	blobChanged                   // We or another worker changed the blob, so everything is read again.
	obsolete                      // No stalled delete can succeed any more, so the order is dropped.
	cancelled                     // The service refuses to change the blob, so the order is withdrawn.
)

func (s *Session) hasDeleteOrder(t *task) bool {
	return !t.again && t.path != "" && s.Total(t.hash).TrashETag != ""
}

// moveBlobs carries out or undoes the deletes that totals order. Every job does
// so, since the media.delete that gave the order may have died or stalled.
func (s *Session) moveBlobs(ctx context.Context, tasks []*task) error {
	results := make([]moveResult, len(tasks))
	err := parallel.Each(ctx, blobCalls, len(tasks), func(ctx context.Context, i int) (err error) {
		results[i], err = s.moveBlob(ctx, tasks[i])
		return err
	})
	if err != nil {
		return err
	}
	var gone, moved, ended []*task
	orders := map[string]string{} // the ETag that each ended order was for, by hash
	for i, t := range tasks {
		switch results[i] {
		case atRest:
			continue
		case deleted:
			t.hinted = true
			t.missing = true
			gone = append(gone, t)
			continue
		case blobChanged:
			t.hinted = true
			moved = append(moved, t)
		case obsolete, cancelled:
			orders[t.hash] = s.Total(t.hash).TrashETag
			ended = append(ended, t)
		}
		s.startOver(t)
	}
	// A delete that succeeds shows the blob to be missing, after its total and
	// its row were read. That is all that another round would learn, provided that
	// neither has changed, and removeRows writes both under their ETags. So a use
	// that was counted meanwhile, by a job or by the application, fails one of
	// those writes, and the task starts over and restores the blob.
	if err := s.removeRows(ctx, gone); err != nil {
		return err
	}
	// For the other blobs too, a use may have been counted meanwhile.
	if err := s.Ledger.Reread(ctx, totalKeys(hashesOf(moved))...); err != nil {
		return err
	}
	return s.updateTotals(ctx, ended, func(t *task, total *Total) bool {
		if total.TrashETag != orders[t.hash] {
			return false
		}
		if t.locked != nil {
			total.LockedETag = total.TrashETag
		}
		total.TrashETag = ""
		total.InTrash = false
		return true
	})
}

// moveBlob takes one step. It runs beside others, and so only reads the views.
func (s *Session) moveBlob(ctx context.Context, t *task) (moveResult, error) {
	total := s.Total(t.hash)
	used := total.Uses(s.Record(t.hash)) > 0
	unchanged := blobstore.If{Match: total.TrashETag, NoSnapshots: true}

	t.locked = nil
	var err error
	switch {
	case t.missing && !used:
		return atRest, nil
	case t.missing:
		err = s.restore(ctx, t.path, total.TrashETag)
		if errors.Is(err, storage.ErrNotFound) { // It has left the trash too.
			return obsolete, nil
		}
	case t.blob.ETag != total.TrashETag, total.InTrash: // Someone has replaced or undeleted it.
		return obsolete, nil
	case used: // A new ETag makes a stalled delete fail.
		err = s.blobs.SetMetadata(ctx, t.path, t.blob.Metadata, unchanged)
	default:
		err = s.CopyToTrash(ctx, t.blob)
		if err == nil {
			err = s.blobs.Delete(ctx, t.path, unchanged)
		}
		if err == nil {
			return deleted, nil
		}
	}

	switch {
	case errors.Is(err, blobstore.ErrLocked):
		t.locked = err
		if !t.missing && (used || t.deleting) {
			return cancelled, nil
		}
		return atRest, nil // The order stays, so that the next job or repair tries again.
	case storage.Stale(err):
		return blobChanged, nil
	}
	return blobChanged, err
}

func (s *Session) restore(ctx context.Context, path, etag string) error {
	trashed, err := s.trash.Stat(ctx, TrashName(path, etag))
	if err != nil {
		return err
	}
	return s.blobs.Copy(ctx, path, s.trash, trashed, blobstore.IfAbsent())
}

// CopyToTrash keeps a copy of a blob that is about to be deleted or replaced.
// It succeeds only if a whole copy is there. It never writes over one, since
// the blob may be deleted while the second copy is under way.
func (s *Session) CopyToTrash(ctx context.Context, blob *blobstore.Blob) error {
	name := TrashName(blob.Name, blob.ETag)
	err := s.trash.Copy(ctx, name, s.blobs, blob, blobstore.IfAbsent())
	if !storage.Stale(err) {
		return err
	}
	existing, err := s.trash.Stat(ctx, name)
	if err != nil {
		return err
	}
	err = s.trash.AwaitCopy(ctx, name)
	if errors.Is(err, storage.ErrConflict) { // That copy was given up.
		return errors.Join(err, s.trash.Delete(ctx, name, blobstore.If{Match: existing.ETag}))
	}
	if err != nil || time.Since(existing.Modified) < time.Hour {
		return err
	}
	// The copy is from an earlier attempt. Writing to it starts its retention again.
	return s.trash.SetMetadata(ctx, name, existing.Metadata, blobstore.If{})
}
