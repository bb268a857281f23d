package waiting

import (
	"context"
	"maps"
	"slices"

	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/storage"
)

// leftoverPage is how many jobs have their fates read in one step.
const leftoverPage = 200

// EnqueueCancelled finishes the cancellation of the jobs that wait for one of the
// queues although they were cancelled. It looks at one page, and returns how many it found.
//
// Such a job never runs, but it is listed and counted. It is left by a worker
// that stores it after the cancellation has searched, and then dies.
func (s *Store) EnqueueCancelled(ctx context.Context, queues []string, cursor storage.Cursor) (found int, next storage.Cursor, err error) {
	query := storage.Query{Filter: storage.Prefix("RowKey", indexPrefix), Select: indexColumns, PageSize: leftoverPage}
	rows, next, err := s.table.Page(ctx, query, cursor)
	if err != nil {
		return 0, cursor, err
	}
	byTenant := map[string][]*Job{}
	for _, row := range rows {
		j := jobOf(row)
		if slices.Contains(queues, j.Queue) {
			byTenant[j.Tenant] = append(byTenant[j.Tenant], j)
		}
	}
	tenants := slices.Collect(maps.Keys(byTenant))
	cancelled := make([][]*Job, len(tenants))
	err = parallel.Each(ctx, concurrentReads, len(tenants), func(ctx context.Context, i int) (err error) {
		cancelled[i], err = s.cancelledAmong(ctx, tenants[i], byTenant[tenants[i]])
		return err
	})
	if err != nil {
		return 0, cursor, err
	}
	leftovers := slices.Concat(cancelled...)
	if err := s.enqueueNow(ctx, leftovers); err != nil {
		return 0, cursor, err
	}
	return len(leftovers), next, nil
}

func (s *Store) cancelledAmong(ctx context.Context, tenant string, listed []*Job) ([]*Job, error) {
	ids := make([]string, len(listed))
	for i, j := range listed {
		ids[i] = j.ID
	}
	fates, err := s.Fates(ctx, tenant, ids...)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(listed, func(j *Job) bool { return fates[j.ID] != Cancelled }), nil
}
