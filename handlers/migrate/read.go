package migrate

import (
	"context"

	"github.com/stokerhq/stoker/handlers/migrate/internal/script"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/jobs"
)

// readCacheBytes bounds the items that a step remembers having read for its script.
const readCacheBytes = 2 << 20

// createdNote marks the items that a run has created.
func createdNote(run string) string { return run + " created" }

// reader returns what serves a script's calls of get during one chunk. It reads
// only the step's own tenant, and usually reads each item once.
//
// It hides the items that the run has created. Otherwise the result would depend
// on where the chunks happen to end, and would differ from that of a dry run.
func (t *tenantStep) reader() script.Reader {
	cache := map[itemKey]script.Lookup{}
	cachedBytes := 0
	return func(ctx context.Context, itemType, id string) (script.Lookup, error) {
		key := itemKey{itemType, id}
		lookup, cached := cache[key]
		if cached {
			return lookup, nil
		}
		item := jobs.Item{Tenant: t.tenant, Type: itemType, ID: id}
		if invalid := item.Validate(); invalid != nil {
			return script.Lookup{Invalid: invalid.Error()}, nil //nolint:nilerr // It is the script's error, and not the step's.
		}
		row, err := t.store.account.Table(collection.Table).Partition(item.Collection().Partition()).Find(ctx, id)
		if err != nil {
			return lookup, err
		}
		t.rows++
		if cachedBytes > readCacheBytes {
			clear(cache)
			cachedBytes = 0
		}
		if row != nil && !hasNote(row, createdNote(t.run.ID)) {
			lookup = script.Lookup{Found: true, Fields: sourceOf(row).given}
			cachedBytes += sizeOf(row.Props)
		}
		cachedBytes += len(itemType) + len(id)
		cache[key] = lookup
		return lookup, nil
	}
}
