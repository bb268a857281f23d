package waiting

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

const (
	// jobsPerTransaction have two rows each, and leave room for a marker and the
	// revision. With their bodies they take under a megabyte, before escaping.
	jobsPerTransaction = storage.MaxTransactionRows/2 - 1

	concurrentCalls = 4
)

// Store is the waiting jobs of one account.
type Store struct {
	account *storage.Account
	table   *storage.Table
	bodies  *blobstore.Container
}

// New returns the store of an account.
func New(account *storage.Account) *Store {
	return &Store{account, account.Table(Table), blobstore.Open(account, Container)}
}

// Put stores jobs. Storing a job again with the same due time changes nothing.
// After an error, some of the jobs may be stored.
func (s *Store) Put(ctx context.Context, all ...*Job) error {
	for _, j := range all {
		j.prepare()
		if !j.inBlob {
			continue
		}
		if err := s.bodies.Write(ctx, j.blobName(), j.Body, blobstore.Upload{}); err != nil {
			return err
		}
	}
	return inTransactions(ctx, all, func(ctx context.Context, some []*Job) error {
		// An insert is all that a new job needs, and Azurite takes far longer over an upsert.
		err := s.writeRows(ctx, some, storage.Insert)
		if errors.Is(err, storage.ErrConflict) {
			return s.writeRows(ctx, some, storage.Upsert)
		}
		return err
	})
}

func (s *Store) writeRows(ctx context.Context, some []*Job, write func(string, storage.Props) storage.Write) error {
	var writes []storage.Write
	for _, j := range some {
		writes = append(writes, write(j.dueKey(), j.dueProps()), write(j.indexKey(), j.indexProps()))
	}
	if pause := some[0].Pause; pause != "" {
		writes = append(writes, storage.Upsert(markerKey(pause), storage.Props{"pause": storage.String(pause)}))
	}
	_, err := s.table.Partition(some[0].Queue).Commit(ctx, append(writes, newRevision())...)
	return err
}

func newRevision() storage.Write { return storage.Upsert(revisionKey, storage.Props{}) }

// Remove deletes jobs that were stored or listed. One that is gone already is
// no error. A job that is due within [Lead] may be in its queue even so.
func (s *Store) Remove(ctx context.Context, all ...*Job) error {
	if err := inTransactions(ctx, all, s.deleteRows); err != nil {
		return err
	}
	return s.deleteBodies(ctx, all)
}

func (s *Store) deleteBodies(ctx context.Context, all []*Job) error {
	for _, j := range all {
		if !j.inBlob || j.storedAgain {
			continue
		}
		// A body that was written again since it was loaded is about to get new rows.
		err := s.bodies.Delete(ctx, j.blobName(), blobstore.If{Match: j.blobETag})
		if err != nil && !storage.Stale(err) {
			return err
		}
	}
	return nil
}

// deleteRows leaves a job that was stored again since it was enqueued.
func (s *Store) deleteRows(ctx context.Context, some []*Job) error {
	var writes []storage.Write
	for _, j := range some {
		writes = append(writes, j.deleteDueRow(), j.deleteIndexRow())
	}
	partition := s.table.Partition(some[0].Queue)
	_, err := partition.Commit(ctx, append(writes, newRevision())...)
	if !storage.Stale(err) {
		return err
	}
	// One row that has gone or changed fails the whole transaction.
	for _, j := range some {
		err := deleteRowsOf(ctx, partition, j)
		j.storedAgain = errors.Is(err, storage.ErrConflict)
		if err != nil && !storage.Stale(err) {
			return err
		}
	}
	_, err = partition.Commit(ctx, newRevision())
	return err
}

// deleteRowsOf deletes a job's rows together, so that a crash leaves both or
// neither. It deletes them one by one only if one is missing already.
func deleteRowsOf(ctx context.Context, partition *storage.Partition, j *Job) error {
	_, err := partition.Commit(ctx, j.deleteDueRow(), j.deleteIndexRow())
	if !errors.Is(err, storage.ErrNotFound) {
		return err
	}
	_, err = partition.Commit(ctx, j.deleteDueRow())
	if err == nil || errors.Is(err, storage.ErrNotFound) {
		_, err = partition.Commit(ctx, j.deleteIndexRow())
	}
	return err
}

func (j *Job) deleteDueRow() storage.Write {
	return storage.Delete(&storage.Row{Key: j.dueKey(), ETag: cmp.Or(j.etag, "*")})
}

func (j *Job) deleteIndexRow() storage.Write {
	return storage.Delete(&storage.Row{Key: j.indexKey(), ETag: "*"})
}

// inTransactions calls do with groups of distinct jobs that share a queue and a pause, and fit one transaction.
func inTransactions(ctx context.Context, all []*Job, do func(context.Context, []*Job) error) error {
	type place struct{ queue, pause string }
	byPlace := map[place][]*Job{}
	seen := map[string]bool{}
	for _, j := range all {
		key := j.Queue + ":" + j.dueKey()
		if !seen[key] {
			seen[key] = true
			at := place{j.Queue, j.Pause}
			byPlace[at] = append(byPlace[at], j)
		}
	}
	var groups [][]*Job
	for _, together := range byPlace {
		groups = slices.AppendSeq(groups, slices.Chunk(together, jobsPerTransaction))
	}
	return parallel.Each(ctx, concurrentCalls, len(groups), func(ctx context.Context, i int) error { return do(ctx, groups[i]) })
}

// List yields a tenant's waiting jobs, of every queue, without their bodies and
// in no useful order. An error is the last thing it yields.
func (s *Store) List(ctx context.Context, tenant string) iter.Seq2[*Job, error] {
	return s.scan(ctx, storage.Filter{}, tenantKey(tenant))
}

// Soonest is [Store.List] in order: within a queue, the jobs that wait for a
// time, and then the paused ones. An empty tenant or type stands for any.
func (s *Store) Soonest(ctx context.Context, tenant, jobType string) iter.Seq2[*Job, error] {
	var filter storage.Filter
	if tenant != "" {
		filter = storage.Where("tenant", storage.Equal, tenant)
	}
	if jobType != "" {
		filter = filter.And(storage.Where("type", storage.Equal, jobType))
	}
	return s.scan(ctx, filter, duePrefix, pausedPrefix)
}

// Find is [Store.List] for one job id. There may be several: an id can be used
// for more than one job, and a repeat of a job may wait with another due time.
func (s *Store) Find(ctx context.Context, tenant, id string) iter.Seq2[*Job, error] {
	return s.scan(ctx, storage.Filter{}, idKey(tenant, id))
}

// scan yields the jobs whose rows pass the filter and have one of the prefixes, in every queue.
func (s *Store) scan(ctx context.Context, filter storage.Filter, prefixes ...string) iter.Seq2[*Job, error] {
	return func(yield func(*Job, error) bool) {
		for queue, err := range s.table.Partitions(ctx, "") {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, prefix := range prefixes {
				query := storage.Query{Partition: queue, Filter: storage.Prefix("RowKey", prefix).And(filter), Select: indexColumns}
				for row, err := range s.table.Scan(ctx, query) {
					if err != nil {
						yield(nil, err)
						return
					}
					if !yield(jobOf(row), nil) {
						return
					}
				}
			}
		}
	}
}

// Load fills in the body of a listed job. It fails with [storage.ErrNotFound] if the job no longer waits.
func (s *Store) Load(ctx context.Context, j *Job) error {
	if j.inBlob {
		blob, body, err := s.bodies.Read(ctx, j.blobName(), wire.MaxPayload)
		if err != nil {
			return err
		}
		j.Body = body
		j.blobETag = blob.ETag
		return nil
	}
	row, err := s.table.Partition(j.Queue).Get(ctx, j.dueKey())
	if err != nil {
		return err
	}
	j.Body = jobOf(row).Body
	return nil
}
