package mediaindex

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/storage"
)

// Whoever deletes many blobs at once is often emptying a folder. One listing of
// that folder then tells what a read of each blob would, and is just as current.
const (
	// fewestToList is how many reads a listing must be able to save. Azure
	// charges about as much for a listing as for a dozen reads.
	fewestToList = 16

	// A listing returns at most listedForEach blobs for each read that it could
	// save, and mostListed in all.
	listedForEach = 4
	mostListed    = 1000
)

// listAround lists the folder that holds all the paths. Each path that it can answer
// for is a key of the result, with nil for a missing blob. It answers for none if
// the paths are few, or if the folder holds too many other blobs.
func (s *Session) listAround(ctx context.Context, paths []string) (map[string]*blobstore.Blob, error) {
	paths = slices.DeleteFunc(distinct(paths), unfitForListing)
	if len(paths) < fewestToList {
		return nil, nil
	}
	listing := blobstore.Listing{
		Prefix:   commonFolder(paths),
		PageSize: int32(min(listedForEach*len(paths), mostListed)), //nolint:gosec // at most mostListed
	}
	blobs, next, err := s.blobs.Page(ctx, listing, "")
	if errors.Is(err, storage.ErrUnavailable) {
		return nil, err
	}
	// With a hierarchical namespace, the service refuses to list a folder that has a file's name.
	if err != nil || next != "" {
		return nil, ctx.Err()
	}
	answers := make(map[string]*blobstore.Blob, len(paths))
	for _, path := range paths {
		answers[path] = nil
	}
	for _, blob := range blobs {
		if _, asked := answers[blob.Name]; asked {
			answers[blob.Name] = blob
		}
	}
	return answers, nil
}

// unfitForListing picks out the names that a listing, which is XML, may spell in another way.
func unfitForListing(name string) bool {
	return strings.ContainsFunc(name, func(r rune) bool {
		return unicode.IsControl(r) || unicode.ReplacementChar <= r && r <= 0xFFFF
	})
}

// commonFolder returns the deepest folder that holds all the paths.
func commonFolder(paths []string) string {
	folder, _ := path.Split(paths[0])
	for _, p := range paths {
		for !strings.HasPrefix(p, folder) {
			folder, _ = path.Split(strings.TrimSuffix(folder, "/"))
		}
	}
	return folder
}

// findUnlisted notes which of the blobs that are expected to be gone a listing lacks.
func (s *Session) findUnlisted(ctx context.Context, tasks []*task) error {
	tasks = filter(tasks, func(t *task) bool { return t.expectGone })
	paths := make([]string, len(tasks))
	for i, t := range tasks {
		paths[i] = t.path
	}
	listed, err := s.listAround(ctx, paths)
	for _, t := range tasks {
		blob, answered := listed[t.path]
		t.unlisted = answered && blob == nil
	}
	return err
}

// FindToDelete is [Session.Find] for many paths. The blobs may lack their metadata,
// and a lock may not show until the service refuses the delete.
func (s *Session) FindToDelete(ctx context.Context, paths []string) (map[string]*blobstore.Blob, error) {
	listed, err := s.listAround(ctx, paths)
	if err != nil {
		return nil, err
	}
	blobs := make([]*blobstore.Blob, len(paths))
	err = parallel.Each(ctx, blobCalls, len(paths), func(ctx context.Context, i int) (err error) {
		blob, answered := listed[paths[i]]
		// Only metadata tells a folder from a file, unless the blob has been indexed.
		if answered && (blob == nil || s.Record(storage.Digest(paths[i])).describes(blob)) {
			blobs[i] = blob
			return nil
		}
		blobs[i], err = s.Find(ctx, paths[i])
		return err
	})
	found := make(map[string]*blobstore.Blob, len(paths))
	for i, path := range paths {
		found[path] = blobs[i]
	}
	return found, err
}
