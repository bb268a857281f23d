package lookup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/history"
	"github.com/stokerhq/stoker/internal/jobstate"
	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// scanTime bounds what one search costs, since storage counts each row that it passes over.
const scanTime = 5 * time.Second

const (
	applied    = jobstate.State(jobs.Applied)
	superseded = jobstate.State(jobs.Superseded)
)

// Scan looks for the id of an item or a job where no key leads to it. The query
// is "tenant/id", or the id alone. It reads all of that tenant's rows, or whole
// tables, and stops after scanTime.
func (f *Finder) Scan(parent context.Context, query string) (Found, error) {
	tenant, id, hasTenant := strings.Cut(query, "/")
	if !hasTenant || wire.CheckTenant(tenant) != nil {
		tenant = ""
		id = query
	}
	if id == "" {
		return Found{}, nil
	}
	ctx, cancel := context.WithTimeout(parent, scanTime)
	defer cancel()
	found, err := f.scan(ctx, tenant, id)
	found.Query = query
	if errors.Is(err, context.DeadlineExceeded) && parent.Err() == nil {
		found.Incomplete = true
		return found, nil
	}
	return found, err
}

// scan looks through every tenant if tenant is empty. After an error it returns what it has found so far.
func (f *Finder) scan(ctx context.Context, tenant, id string) (found Found, err error) {
	var replied, withItem []Job
	var group errgroup.Group
	group.Go(func() (err error) { replied, err = f.jobsWithResult(ctx, tenant, id); return err })
	if f.content != nil {
		group.Go(func() (err error) { withItem, err = f.jobsInHistory(ctx, tenant, id); return err })
	}
	if f.content != nil && storage.CheckKey(id) == nil {
		group.Go(func() (err error) {
			found.Items, err = f.itemsWithID(ctx, tenant, id)
			return err
		})
	}
	err = group.Wait()

	// The stamps take longest to read, so they are read only if the id is still unexplained.
	if err == nil && f.content != nil && len(withItem)+len(found.Items.Rows) == 0 {
		switch {
		case len(replied) == 0:
			withItem, err = f.jobInStamps(ctx, tenant, id)
		case replied[0].State == applied && replied[0].Tenant != "":
			withItem, err = f.jobInStamps(ctx, replied[0].Tenant, id)
		}
	}

	// A result names no item, so it is shown only for a job that was found nowhere else.
	found.Jobs = withItem
	for _, job := range replied {
		if !slices.ContainsFunc(withItem, func(other Job) bool { return other.Tenant == job.Tenant }) {
			found.Jobs = append(found.Jobs, job)
		}
	}
	return found, err
}

// collectionsOf selects a tenant's rows of content or history. If tenant is empty, it selects every row.
func collectionsOf(tenant string) (filter storage.Filter) {
	if tenant != "" {
		filter = storage.Prefix("PartitionKey", tenant+":")
	}
	return filter
}

func (f *Finder) itemsWithID(ctx context.Context, tenant, id string) (List[jobs.Item], error) {
	return f.items(ctx, storage.Query{Filter: collectionsOf(tenant).And(storage.Where("RowKey", storage.Equal, id))})
}

// jobsWithResult finds the jobs with an id that asked for a reply.
func (f *Finder) jobsWithResult(ctx context.Context, tenant, id string) (found []Job, err error) {
	query := storage.Query{
		Partition: tenant,
		Filter:    storage.Where("RowKey", storage.Equal, storage.Digest(id)),
		Select:    []string{"outcome", "code", "error"},
	}
	rows, err := collect(f.account.Table(result.Table).Scan(ctx, query))
	for _, row := range rows.Rows {
		record := result.Decode[jobstate.State](row.Props) // Of a long error, only the start is selected.
		job := Job{ID: id, State: record.Outcome, Code: record.Code, Error: record.Error}
		if row.Partition != result.NoTenant {
			job.Tenant = row.Partition
		}
		found = append(found, job)
	}
	return found, err
}

// jobsInHistory finds the jobs with an id whose version was replaced or lost, or that deleted an item.
func (f *Finder) jobsInHistory(ctx context.Context, tenant, id string) (found []Job, err error) {
	query := storage.Query{Filter: collectionsOf(tenant).And(storage.Where("job", storage.Equal, id)), Select: []string{"item", "state"}}
	rows, err := collect(f.account.Table(history.Table).Scan(ctx, query))
	for _, row := range rows.Rows {
		job := appliedTo(itemAt(row.Partition, row.Props["item"].Text()), id)
		if history.State(row.Props["state"].Text()) == history.Superseded {
			job.State = superseded
		}
		found = append(found, job)
	}
	// A repeat of a job that was applied may have been kept as superseded too.
	slices.SortFunc(found, func(a, b Job) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Item, b.Item), cmp.Compare(a.State, b.State))
	})
	return slices.CompactFunc(found, func(a, b Job) bool { return a.Tenant == b.Tenant && a.Item == b.Item }), err
}

// jobInStamps finds the first item whose row holds a write of a job. The id is
// inside the stamp's JSON, where no filter reaches, so each stamp is read here.
func (f *Finder) jobInStamps(ctx context.Context, tenant, id string) ([]Job, error) {
	query := storage.Query{Filter: collectionsOf(tenant), Select: []string{wire.Bookkeeping}}
	for row, err := range f.account.Table(collection.Table).Scan(ctx, query) {
		if err != nil {
			return nil, err
		}
		stamp := collection.ReadStamp(row)
		patched := slices.ContainsFunc(stamp.Patches, func(p collection.Patch) bool { return p.ID == id })
		if patched || stamp.LastSave().ID == id || stamp.LastWrite().ID == id {
			return []Job{appliedTo(itemAt(row.Partition, row.Key), id)}, nil
		}
	}
	return nil, nil
}

func appliedTo(item jobs.Item, jobID string) Job {
	return Job{Tenant: item.Tenant, ID: jobID, State: applied, Item: item.Type + "/" + item.ID}
}
