package waiting

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

const (
	// concurrentReads is how many jobs are looked up at a time.
	concurrentReads = 16

	// With at least manyIDs to find, it pays to list a tenant's jobs, if it has
	// no more than listedPerID for each of them.
	manyIDs     = 32
	listedPerID = 32
)

// ErrTooLate means that a job cannot be cancelled any more.
var ErrTooLate = errors.New("the job has already started")

// Cancellation is what came of cancelling the jobs with one id.
type Cancellation struct {
	TooLate bool
	Found   bool // One of them was in the store.
}

// Cancel is [Store.CancelAll] for one id. It reports whether a job was in the
// store, or fails with [ErrTooLate].
func (s *Store) Cancel(ctx context.Context, tenant, id string) (found bool, err error) {
	cancellations, err := s.CancelAll(ctx, tenant, []string{id})
	if cancellations[id].TooLate {
		return false, ErrTooLate
	}
	return cancellations[id].Found, err
}

// CancelAll keeps a tenant's jobs with these ids from running, also those that
// have not arrived yet. It is safe to repeat.
func (s *Store) CancelAll(ctx context.Context, tenant string, ids []string) (map[string]Cancellation, error) {
	open, err := s.withoutEnded(ctx, tenant, ids)
	if err != nil {
		return nil, err
	}
	// The receipt must outlast the longest that the job could wait.
	fates, err := s.decide(ctx, tenant, fateReceipts(open, time.Now().Add(wire.MaxWait)), Cancelled)
	if err != nil {
		return nil, err
	}
	cancelled := slices.DeleteFunc(open, func(id string) bool { return fates[id] != Cancelled })

	// Each job goes back to its queue at once. The worker that gets it finds it
	// cancelled, and tells whoever waits for it or for its links. A job that is
	// stored after this search is found by the worker that stores it.
	stored, err := s.findAll(ctx, tenant, cancelled)
	if err != nil {
		return nil, err
	}
	if err := s.enqueueNow(ctx, slices.Concat(slices.Collect(maps.Values(stored))...)); err != nil {
		return nil, err
	}

	cancellations := make(map[string]Cancellation, len(ids))
	for _, id := range ids {
		cancellations[id] = Cancellation{TooLate: fates[id] != Cancelled, Found: len(stored[id]) > 0}
	}
	return cancellations, nil
}

// withoutEnded leaves out the jobs that have ended without ever waiting, and so have no fate.
func (s *Store) withoutEnded(ctx context.Context, tenant string, ids []string) ([]string, error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	stored, err := s.findAll(ctx, tenant, ids)
	if err != nil {
		return nil, err
	}
	ended := make([]bool, len(ids))
	err = parallel.Each(ctx, concurrentReads, len(ids), func(ctx context.Context, i int) (err error) {
		if len(stored[ids[i]]) > 0 {
			return nil // This job waits, even if another with its id has ended.
		}
		ended[i], err = s.hasEnded(ctx, tenant, ids[i])
		if err != nil || !ended[i] {
			return err
		}
		// This may be a repeat of the cancellation of such a job.
		copies, err := s.CancelledBodies(ctx, tenant, ids[i])
		ended[i] = len(copies) == 0
		return err
	})
	var open []string
	for i, id := range ids {
		if !ended[i] {
			open = append(open, id)
		}
	}
	return open, err
}

// hasEnded reports whether a job has left an outcome or a dead letter, other than by being cancelled.
func (s *Store) hasEnded(ctx context.Context, tenant, id string) (bool, error) {
	outcome, stored, err := jobs.Receipt{Tenant: tenant, ID: id}.Result(ctx, s.account)
	if err != nil {
		return false, err
	}
	if stored {
		return outcome.Code != jobs.Cancelled, nil
	}
	for letter, err := range dead.New(s.account).List(ctx, dead.Filter{Tenant: tenant, ID: id, Brief: true}) {
		if err != nil {
			return false, err
		}
		if letter.Tenant == tenant { // An empty tenant lists those of all.
			return true, nil
		}
	}
	return false, nil
}

// findAll is [Store.Find] for several ids, which must be sorted. It returns the jobs by their ids.
func (s *Store) findAll(ctx context.Context, tenant string, ids []string) (map[string][]*Job, error) {
	if len(ids) >= manyIDs {
		stored, complete, err := s.findByListing(ctx, tenant, ids)
		if complete || err != nil {
			return stored, err
		}
	}
	found := make([][]*Job, len(ids))
	err := parallel.Each(ctx, concurrentReads, len(ids), func(ctx context.Context, i int) error {
		for j, err := range s.Find(ctx, tenant, ids[i]) {
			if err != nil {
				return err
			}
			found[i] = append(found[i], j)
		}
		return nil
	})
	stored := make(map[string][]*Job, len(ids))
	for i, id := range ids {
		stored[id] = found[i]
	}
	return stored, err
}

// findByListing gives up if the tenant has too many other jobs.
func (s *Store) findByListing(ctx context.Context, tenant string, ids []string) (stored map[string][]*Job, complete bool, err error) {
	stored = map[string][]*Job{}
	listed := 0
	for j, err := range s.List(ctx, tenant) {
		listed++
		if err != nil || listed > listedPerID*len(ids) {
			return nil, false, err
		}
		if _, wanted := slices.BinarySearch(ids, j.ID); wanted {
			stored[j.ID] = append(stored[j.ID], j)
		}
	}
	return stored, true, nil
}

// enqueueNow moves listed jobs to their queues. It holds one large job at a
// time, or the small ones of one transaction.
func (s *Store) enqueueNow(ctx context.Context, listed []*Job) error {
	var small []*Job
	for _, j := range listed {
		if !j.inBlob {
			small = append(small, j)
			continue
		}
		if err := s.enqueueTogether(ctx, []*Job{j}); err != nil {
			return err
		}
	}
	return inTransactions(ctx, small, s.enqueueTogether)
}

// enqueueTogether moves jobs of one queue. It leaves out those that no longer wait.
func (s *Store) enqueueTogether(ctx context.Context, listed []*Job) error {
	loaded := make([]*Job, len(listed))
	err := parallel.Each(ctx, concurrentReads, len(listed), func(ctx context.Context, i int) error {
		j := *listed[i]    // The copy takes the body, which is then not held for longer than this call.
		j.Due = time.Now() // Jobs that are due share a message.
		err := s.Load(ctx, &j)
		if errors.Is(err, storage.ErrNotFound) {
			return nil
		}
		loaded[i] = &j
		return err
	})
	if err != nil {
		return err
	}
	loaded = slices.DeleteFunc(loaded, func(j *Job) bool { return j == nil })
	for _, pack := range packsOf(loaded) {
		if err := s.send(ctx, pack, 0); err != nil {
			return err
		}
	}
	return s.Remove(ctx, loaded...)
}
