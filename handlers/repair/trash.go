package repair

import (
	"context"
	"slices"

	"github.com/stokerhq/stoker/handlers/internal/library"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker/control"
)

// pruneMarks restores the marked blobs that are in use, and clears the marks of
// the others if their copies in the trash are old or gone.
//
// The mark goes before the copy, and under the total's revision. So a use is
// either counted in time, and brings the blob back, or comes after its 30 days.
func (s sweep) pruneMarks(ctx context.Context) (finished bool, err error) {
	totals := ledgerSpan(s.account, s.Tenant, library.TotalPrefix)
	rows, next, err := totals.page(ctx, s.After)
	if err != nil {
		return false, err
	}
	var used, unused []library.Total
	for i, row := range rows {
		if len(used)+len(unused) >= stepWork {
			next = totals.place(rows[i-1])
			break
		}
		switch total := library.TotalOf(row); {
		case total.Mark == "":
		case total.Uses(nil) > 0:
			used = append(used, total)
		default:
			unused = append(unused, total)
		}
	}
	if unused, err = s.lapsed(ctx, unused); err != nil {
		return false, err
	}
	path := func(t library.Total) string { return t.Path }
	_, err = isolate(ctx, append(used, unused...), &s.Result.Skipped, path, func(some []library.Total) error { return s.closeMarks(ctx, some) })
	s.After = next
	return next == "", err
}

// lapsed returns those of the marked totals whose copies are old or gone.
func (s sweep) lapsed(ctx context.Context, marked []library.Total) ([]library.Total, error) {
	err := storage.Parallel(ctx, blobCalls, len(marked), func(ctx context.Context, i int) error {
		blob, err := s.account.Container(library.TrashContainer).Find(ctx, library.TrashName(marked[i].Path, marked[i].Mark))
		if blob != nil && !blob.Modified.Before(s.cutoff()) {
			marked[i].Mark = ""
		}
		return err
	})
	return slices.DeleteFunc(marked, func(t library.Total) bool { return t.Mark == "" }), err
}

func (s sweep) closeMarks(ctx context.Context, marked []library.Total) error {
	hashes := make([]string, len(marked))
	for i, total := range marked {
		hashes[i] = storage.Digest(total.Path)
	}
	// Projecting restores, and finishes a delete that has not made its copy yet.
	session := library.Open(s.account, s.Tenant)
	if err := session.Project(ctx, hashes...); err != nil {
		return err
	}
	var trashed []library.Total
	for _, hash := range hashes {
		switch total, record := session.Total(hash), session.Record(hash); {
		case total.Uses(record) == 0 && total.Mark != "":
			trashed = append(trashed, total)
		case total.Uses(record) > 0 && record != nil:
			s.Result.Restored++
		}
	}
	trashed, err := s.lapsed(ctx, trashed)
	if err != nil {
		return err
	}
	revisions := map[string]int64{}
	for _, total := range trashed {
		revisions[storage.Digest(total.Path)] = total.Revision
	}
	cleared, err := session.Amend(ctx, revisions, func(_ string, t *library.Total) { t.Mark = "" })
	s.Result.Marks += len(cleared)
	return err
}

// pruneTrash deletes the old copies that no mark can bring back.
func (s sweep) pruneTrash(ctx context.Context) (finished bool, err error) {
	return s.dropBlobs(ctx, library.TrashContainer, &s.Result.Trash, func(old []*storage.Blob) (map[string]bool, error) {
		marked := make([]bool, len(old))
		err := storage.Parallel(ctx, blobCalls, len(old), func(ctx context.Context, i int) (err error) {
			marked[i], err = s.isMarked(ctx, old[i].Name)
			return err
		})
		keep := map[string]bool{}
		for i, blob := range old {
			keep[blob.Name] = marked[i]
		}
		return keep, err
	})
}

// isMarked reports whether a total names a blob of the trash. Where the blob's
// name does not tell the tenant, each is asked.
func (s sweep) isMarked(ctx context.Context, name string) (marked bool, err error) {
	tenant, hash, etag := library.Trashed(name)
	markedBy := func(tenant string) (bool, error) {
		if jobs.CheckTenant(tenant) != nil {
			return false, nil
		}
		session := library.Open(s.account, tenant)
		err := session.ReadTotals(ctx, hash)
		return etag != "" && session.Total(hash).Mark == etag, err
	}
	if tenant != "" || hash == "" {
		return markedBy(tenant)
	}
	for after := ""; ; {
		if tenant, after, err = nextTenant(ctx, s.account.Table(control.LedgerTable), after); after == "" {
			return false, err
		}
		if marked, err = markedBy(tenant); marked || err != nil {
			return marked, err
		}
	}
}

// dropBlobs deletes the old blobs of a container's next page, but for the names
// that spare returns and any that has been written since it was listed.
func (s sweep) dropBlobs(ctx context.Context, name string, count *int, spare func(old []*storage.Blob) (map[string]bool, error)) (finished bool, err error) {
	container := s.account.Container(name)
	blobs, next, err := container.Page(ctx, storage.Listing{PageSize: 2 * stepWork}, s.After)
	s.After = next
	if blobs = slices.DeleteFunc(blobs, func(b *storage.Blob) bool { return !b.Modified.Before(s.cutoff()) }); len(blobs) == 0 || err != nil {
		return next == "", err
	}
	keep, err := spare(blobs)
	if err != nil {
		return false, err
	}
	blobs = slices.DeleteFunc(blobs, func(b *storage.Blob) bool { return keep[b.Name] })
	gone := make([]bool, len(blobs))
	err = storage.Parallel(ctx, blobCalls, len(blobs), func(ctx context.Context, i int) error {
		err := container.Delete(ctx, blobs[i].Name, storage.If{Match: blobs[i].ETag})
		if gone[i] = err == nil; storage.Stale(err) {
			return nil
		}
		return err
	})
	*count += len(slices.DeleteFunc(gone, func(gone bool) bool { return !gone }))
	return next == "", err
}
