// Package parts divides work whose rows may be too large to hold together.
package parts

import (
	"errors"

	"github.com/stokerhq/stoker/storage"
)

// shrink is how many times smaller a part gets after one was too large.
const shrink = 4

// Each calls do with all the items. Whenever do fails with [storage.ErrTooLarge],
// Each goes on with fewer items at a time, so do must be safe to repeat. Any
// other error ends it, as does one item that is too large by itself.
func Each[T any](items []T, do func(part []T) error) error {
	for size := len(items); len(items) > 0; {
		size = min(size, len(items))
		err := do(items[:size:size])
		switch {
		case errors.Is(err, storage.ErrTooLarge) && size > 1:
			size = max(1, size/shrink)
		case err != nil:
			return err
		default:
			items = items[size:]
		}
	}
	return nil
}
