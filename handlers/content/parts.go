package content

import (
	"context"
	"errors"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/parts"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// The worker bounds the bytes of the jobs that it holds, but a small job can
// name a large row. These constants bound the rows.
const (
	// A batch may read rowsPerJobByte times the bytes of its own fields, and freeBytes more.
	freeBytes      = 512 << 10
	rowsPerJobByte = 2

	// A batch whose rows take more is done in parts of up to partBytes. The
	// store works on largeParts of those at a time, for all collections together.
	partBytes  = 2 << 20
	largeParts = 4
)

// inParts calls commit with all the items' edits or, if their rows are too large
// to hold together, with a few items at a time. Each call gets a new session.
func (s *Store) inParts(ctx context.Context, c jobs.Collection, items [][]*edit, commit func(*collection.Session, [][]*edit) error) error {
	if len(items) == 0 {
		return nil
	}
	try := func(part [][]*edit, maxBytes int64) error {
		session := collection.Open(s.account, c)
		session.Retention = s.retention
		session.Watermarks = s.watermarks
		session.MaxReadBytes = maxBytes
		return commit(session, part)
	}
	err := try(items, freeBytes+rowsPerJobByte*fieldBytes(items))
	if !errors.Is(err, storage.ErrTooLarge) {
		return err
	}
	// Trying again is safe at any point, just as a redelivery is.
	return parts.Each(items, func(part [][]*edit) error {
		if err := s.largeParts.Acquire(ctx, 1); err != nil {
			return err
		}
		defer s.largeParts.Release(1)
		return try(part, partBytes)
	})
}

func fieldBytes(items [][]*edit) int64 {
	var total int
	for _, edits := range items {
		for _, e := range edits {
			for name, v := range e.columns.Props {
				total += len(name) + len(v.JSON)
			}
		}
	}
	return int64(total)
}

// groupBy gathers the edits that share a key. It keeps their order, within the groups and between them.
func groupBy(edits []*edit, key func(*edit) string) [][]*edit {
	var groups [][]*edit
	position := map[string]int{}
	for _, e := range edits {
		i, seen := position[key(e)]
		if !seen {
			i = len(groups)
			position[key(e)] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], e)
	}
	return groups
}

func byItem(e *edit) string { return e.id }

func byJob(e *edit) string { return e.ID }
