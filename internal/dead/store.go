package dead

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

// Store is the dead letters of one account.
type Store struct {
	account *storage.Account
	table   *storage.Table
	bodies  *blobstore.Container
}

// New returns the store of an account.
func New(account *storage.Account) *Store {
	return &Store{account, account.Table(Table), blobstore.Open(account, Container)}
}

// Schema is what the store needs.
func Schema() storage.Schema {
	return slices.Concat(storage.Tables(Table), storage.Containers(Container))
}

// Put stores letters. One that is already there is written again, so that a
// retry which is about to remove it leaves it.
func (s *Store) Put(ctx context.Context, letters ...*Letter) error {
	partitions := map[string]map[string]storage.Write{}
	for _, l := range letters {
		l.Key = KeyOf(l)
		if !l.inline() {
			if err := s.bodies.Write(ctx, l.blobName(), []byte(l.Body), blobstore.Upload{}); err != nil {
				return err
			}
		}
		if partitions[l.partition()] == nil {
			partitions[l.partition()] = map[string]storage.Write{}
		}
		partitions[l.partition()][l.Key] = storage.Upsert(l.Key, l.props())
	}
	for partition, byKey := range partitions {
		for writes := slices.Collect(maps.Values(byKey)); len(writes) > 0; {
			n := storage.Fit(writes)
			if _, err := s.table.Partition(partition).Commit(ctx, writes[:n]...); err != nil {
				return err
			}
			writes = writes[n:]
		}
	}
	return nil
}

// Find returns those of a tenant's letters with these keys that exist.
func (s *Store) Find(ctx context.Context, tenant string, keys []string) ([]*Letter, error) {
	view := s.table.Partition(partitionOf(tenant)).View()
	if err := view.Read(ctx, keys...); err != nil {
		return nil, err
	}
	var letters []*Letter
	for _, key := range keys {
		row := view.Row(key)
		if row != nil {
			letters = append(letters, letterOf(row))
		}
	}
	return letters, nil
}

// Filter selects letters. Its zero value selects all.
type Filter struct {
	ID, Key, Tenant, Type, Reason string

	// Brief leaves the bodies out, which is much faster. [Store.Load] fetches one.
	Brief bool

	// PageSize, if set, is how many letters to fetch at a time.
	PageSize int
}

func (f Filter) query() storage.Query {
	q := storage.Query{Partition: f.Tenant, PageSize: f.PageSize}
	if f.ID != "" {
		q.Filter = storage.Prefix("RowKey", idKey(f.ID))
	}
	for _, is := range [][2]string{{"RowKey", f.Key}, {"type", f.Type}, {"reason", f.Reason}} {
		if is[1] != "" {
			q.Filter = q.Filter.And(storage.Where(is[0], storage.Equal, is[1]))
		}
	}
	if f.Brief {
		q.Select = []string{"id", "tenant", "type", "item", "actor", "reason", "error", "queue", "blob", "nanos", "claimed", "place"}
	}
	return q
}

// List yields letters by tenant, and within one in no useful order. An error
// is the last thing it yields.
func (s *Store) List(ctx context.Context, f Filter) iter.Seq2[*Letter, error] {
	return func(yield func(*Letter, error) bool) {
		for row, err := range s.table.Scan(ctx, f.query()) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(letterOf(row), nil) {
				return
			}
		}
	}
}

// Count returns how many letters there are, counting no further than limit.
func (s *Store) Count(ctx context.Context, limit int) (n int, err error) {
	for _, err := range s.table.Scan(ctx, storage.Query{Select: []string{}}) {
		if err != nil || n == limit {
			return n, err
		}
		n++
	}
	return n, nil
}

// Load fills in the body of a listed letter that lacks it.
func (s *Store) Load(ctx context.Context, l *Letter) error {
	if l.Body != "" {
		return nil
	}
	if l.storedBlob() != "" {
		_, body, err := s.bodies.Read(ctx, l.storedBlob(), wire.MaxPayload)
		l.Body = string(body)
		return err
	}
	row, err := s.table.Partition(l.row.Partition).Get(ctx, l.Key)
	if err == nil {
		l.Body = row.Props["body"].Text()
	}
	return err
}

// storedBlob names the blob that holds a listed letter's body. It is empty if the row holds it.
func (l *Letter) storedBlob() string { return l.row.Props["blob"].Text() }
