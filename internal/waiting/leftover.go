package waiting

import (
	"context"
	"slices"

	"github.com/stokerhq/stoker/storage"
)

// leftoverPage is how many jobs have their fates read in one step.
const leftoverPage = 200

// EnqueueCancelled finishes the cancellation of the jobs that are in the store
// although they were cancelled. It looks at one page, and returns how many it found.
//
// Such a job never runs, but it is listed and counted. It is left by a worker
// that stores it after the cancellation has searched, and then dies.
func (s *Store) EnqueueCancelled(ctx context.Context, cursor storage.Cursor) (found int, next storage.Cursor, err error) {
	query := storage.Query{Filter: storage.Prefix("RowKey", indexPrefix), Select: indexColumns, PageSize: leftoverPage}
	rows, next, err := s.table.Page(ctx, query, cursor)
	if err != nil {
		return 0, cursor, err
	}
	byTenant := map[string][]*Job{}
	for _, row := range rows {
		j := jobOf(row)
		byTenant[j.Tenant] = append(byTenant[j.Tenant], j)
	}
	var leftovers []*Job
	for tenant, listed := range byTenant {
		cancelled, err := s.cancelledAmong(ctx, tenant, listed)
		if err != nil {
			return 0, cursor, err
		}
		leftovers = append(leftovers, cancelled...)
	}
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
