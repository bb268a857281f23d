package content

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/history"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// Store reads the content of an account, and gives out ids. To write, send jobs.
type Store struct {
	account   *storage.Account
	counters  Counters
	retention history.Retention
	observers []collection.Observer

	largeParts *semaphore.Weighted
	watermarks *ledger.WatermarkReader
}

// NewStore returns the store of an account. It fails if counters make no keys.
func NewStore(account *storage.Account, counters Counters) (*Store, error) {
	counters = counters.withDefaults()
	store := &Store{
		account:    account,
		counters:   counters,
		largeParts: semaphore.NewWeighted(largeParts),
		watermarks: ledger.NewWatermarkReader(account),
	}
	return store, counters.validate()
}

// Item is a row of content.
type Item struct {
	PartitionKey string `json:"partitionKey"`
	RowKey       string `json:"rowKey"`

	// Data are the fields as they were sent: arrays and objects decoded, and no number rounded.
	Data map[string]jsontext.Value `json:"data"`

	// ETag is for the ifMatch of a save or delete.
	ETag string `json:"etag"`
}

func itemOf(row *storage.Row) Item {
	return Item{row.Partition, row.Key, collection.Fields(row), row.ETag}
}

// Get returns an item, or fails with [storage.ErrNotFound].
func (s *Store) Get(ctx context.Context, item jobs.Item) (Item, error) {
	if err := item.Validate(); err != nil {
		return Item{}, err
	}
	row, err := s.account.Table(collection.Table).Partition(item.Collection().Partition()).Find(ctx, item.ID)
	if err == nil && row == nil {
		err = fmt.Errorf("%s %q of tenant %q: %w", item.Type, item.ID, item.Tenant, storage.ErrNotFound)
	}
	if err != nil {
		return Item{}, err
	}
	return itemOf(row), nil
}

// List yields a collection in the order of its ids. An error is the last thing it yields.
func (s *Store) List(ctx context.Context, c jobs.Collection) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		if err := c.Validate(); err != nil {
			yield(Item{}, err)
			return
		}
		s.scan(ctx, c.Partition(), yield)
	}
}

// ListAllTenants is [Store.List] for one type of every tenant.
func (s *Store) ListAllTenants(ctx context.Context, itemType string) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for partition, err := range s.account.Table(collection.Table).Partitions(ctx, "") {
			if err != nil {
				yield(Item{}, err)
				return
			}
			_, partitionType, _ := strings.Cut(partition, ":")
			if partitionType != itemType {
				continue
			}
			if !s.scan(ctx, partition, yield) {
				return
			}
		}
	}
}

func (s *Store) scan(ctx context.Context, partition string, yield func(Item, error) bool) (more bool) {
	for row, err := range s.account.Table(collection.Table).Scan(ctx, storage.Query{Partition: partition}) {
		if err != nil {
			yield(Item{}, err)
			return false
		}
		if !yield(itemOf(row), nil) {
			return false
		}
	}
	return true
}
