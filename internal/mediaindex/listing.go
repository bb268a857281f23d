package mediaindex

import (
	"context"
	"errors"
	"path"
	"strings"
	"unicode"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/storage"
)

const (
	// fewestToList is how many blobs must be expected to be gone before their
	// folder is listed. Azure charges about as much for a listing as for a dozen reads.
	fewestToList = 16

	// A listing may return listedForEach other blobs for each that it could
	// answer for, and mostListed in all.
	listedForEach = 4
	mostListed    = 1000
)

// findUnlisted checks with one listing the blobs that are expected to be gone, as
// they are when someone has emptied a folder. A listing is as current as a read,
// so a blob that it lacks is missing. The others are left to be read one by one,
// and so are all of them if the folder still holds too many blobs.
func (s *Session) findUnlisted(ctx context.Context, tasks []*task) error {
	tasks = filter(tasks, func(t *task) bool { return t.expectGone && listsPlainly(t.path) })
	if len(tasks) < fewestToList {
		return nil
	}
	listing := blobstore.Listing{
		Prefix:   commonFolder(tasks),
		PageSize: int32(min(listedForEach*len(tasks), mostListed)), //nolint:gosec // at most mostListed
	}
	blobs, next, err := s.blobs.Page(ctx, listing, "")
	if errors.Is(err, storage.ErrInvalid) { // No blob can be in such a folder, as the reads will find.
		return nil
	}
	if err != nil || next != "" {
		return err
	}
	listed := make(map[string]bool, len(blobs))
	for _, blob := range blobs {
		listed[blob.Name] = true
	}
	for _, t := range tasks {
		t.unlisted = !listed[t.path]
	}
	return nil
}

// listsPlainly reports whether a listing, which is XML, is sure to spell a name as it is.
func listsPlainly(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool {
		return unicode.IsControl(r) || unicode.ReplacementChar <= r && r <= 0xFFFF
	})
}

// commonFolder returns the deepest folder that holds the blobs of all the tasks.
func commonFolder(tasks []*task) string {
	folder, _ := path.Split(tasks[0].path)
	for _, t := range tasks {
		for !strings.HasPrefix(t.path, folder) {
			folder, _ = path.Split(strings.TrimSuffix(folder, "/"))
		}
	}
	return folder
}
