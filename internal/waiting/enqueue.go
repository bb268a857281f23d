package waiting

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stokerhq/stoker/internal/callopt"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

// Jobs go back to their queue ahead of time, in messages that stay hidden until
// they are due. So the queue keeps the exact time, the table is read seldom, and
// many jobs that are due at once do not wait for their rows to be deleted.
const (
	// PollInterval is the longest that a replica should go without a look at the [Front].
	PollInterval = 10 * time.Second

	// Lead is how long before its time a job may be enqueued. It is short,
	// because a hidden message keeps a scaler's replicas running.
	Lead = 3 * time.Second

	// BurstLead takes the place of Lead for a burst of jobs. Those take seconds to
	// enqueue, so it leaves room to take over from a replica that is killed midway.
	BurstLead = 20 * time.Second

	burstJobs = 1000

	// ShortestWait is the shortest delay before another try that is worth storing a job for.
	ShortestWait = time.Minute
)

const (
	// maxSent is how many jobs are enqueued before their rows are deleted, which
	// takes far longer than sending them. It bounds memory, and how many jobs a crash repeats.
	maxSent = 20_000

	// noteBytes is about what a job adds to its message's note, beside its id.
	noteBytes = 80
)

// EnqueueDue moves the jobs that are due within [Lead] to their queue, and
// returns how many. If there are none it makes one call, however many wait.
func (s *Store) EnqueueDue(ctx context.Context, queue string) (moved int, err error) {
	return s.EnqueueWithin(ctx, queue, Lead)
}

// dueWithin selects the jobs that are due no later than lead from now.
func dueWithin(queue string, lead time.Duration) storage.Query {
	end := duePrefix + dueSeconds(time.Now().Add(lead+time.Second))
	due := storage.Where("RowKey", storage.AtLeast, duePrefix).And(storage.Where("RowKey", storage.Below, end))
	return storage.Query{Partition: queue, Filter: due}
}

// BurstAhead reports whether so many jobs are due within [BurstLead] that they need that lead.
func (s *Store) BurstAhead(ctx context.Context, queue string) (bool, error) {
	query := dueWithin(queue, BurstLead)
	query.Select = []string{}
	seen := 0
	for _, err := range s.table.Scan(ctx, query) {
		if err != nil {
			return false, err
		}
		seen++
		if seen == burstJobs {
			return true, nil
		}
	}
	return false, nil
}

// EnqueueWithin is [Store.EnqueueDue] with another lead.
func (s *Store) EnqueueWithin(ctx context.Context, queue string, lead time.Duration) (moved int, err error) {
	m := s.newMover(queue, dueLeaseKey, concurrentCalls)
	err = m.move(ctx, dueWithin(queue, lead))
	if errors.Is(err, errLeased) {
		err = nil
	}
	return m.moved, err
}

// EnqueuePaused moves the jobs of a pause that was lifted to their queue, in
// the order of their times, and returns how many.
func (s *Store) EnqueuePaused(ctx context.Context, queue, pause string) (moved int, err error) {
	partition := s.table.Partition(queue)
	marker, err := partition.Find(ctx, markerKey(pause))
	if marker == nil {
		return 0, err
	}
	m := s.newMover(queue, resumedLeaseKey, 1)
	err = m.move(ctx, pausedQuery(queue, pause))
	if err == nil {
		// The marker was read first, so this fails if a job has been stored since.
		_, err = partition.Commit(ctx, storage.Delete(marker))
	}
	if errors.Is(err, errLeased) || m.stuck == nil && storage.Stale(err) {
		err = nil
	}
	return m.moved, err
}

func (s *Store) newMover(queue, leaseKey string, senders int) *mover {
	return &mover{store: s, senders: senders, lease: lease{partition: s.table.Partition(queue), key: leaseKey}}
}

// mover moves the jobs of one query to their queue.
type mover struct {
	store   *Store
	senders int // how many messages may be under way at once
	lease   lease

	sent  []*Job // enqueued, and not yet removed; without their bodies
	moved int
	stuck error // why the last large job that had to stay did so
}

// move fails with errLeased if another replica is moving the same jobs.
func (m *mover) move(ctx context.Context, query storage.Query) error {
	defer m.lease.release(ctx)
	err := m.sendAll(ctx, query)
	return errors.Join(err, m.removeSent(ctx), m.stuck)
}

func (m *mover) sendAll(ctx context.Context, query storage.Query) error {
	// Rows are read only under the lease, since its last holder may have moved them meanwhile.
	first, err := m.store.table.First(ctx, query)
	if first == nil {
		return err
	}
	var cursor storage.Cursor
	for {
		if err := m.lease.hold(ctx); err != nil {
			return err
		}
		rows, next, err := m.store.table.Page(ctx, query, cursor)
		if err != nil {
			return err
		}
		if err := m.sendPage(ctx, rows); err != nil {
			return err
		}
		if next.Done() {
			return nil
		}
		if len(m.sent) >= maxSent {
			if err := m.removeSent(ctx); err != nil {
				return err
			}
		}
		cursor = next
	}
}

func (m *mover) sendPage(ctx context.Context, rows []*storage.Row) error {
	var small []*Job
	for _, row := range rows {
		j := jobOf(row)
		j.etag = row.ETag
		if !j.inBlob {
			small = append(small, j)
			continue
		}
		if err := m.send(ctx, small); err != nil { // These go first, to keep the order.
			return err
		}
		small = nil
		if err := m.sendLarge(ctx, j); err != nil {
			return err
		}
	}
	return m.send(ctx, small)
}

// sendLarge sends a job by itself, to bound memory. It needs the blob service,
// whose trouble must not hold up the jobs that follow.
func (m *mover) sendLarge(ctx context.Context, j *Job) error {
	if err := m.lease.hold(ctx); err != nil {
		return err
	}
	err := m.store.Load(callopt.FailFast(ctx), j)
	if err == nil {
		err = m.send(callopt.FailFast(ctx), []*Job{j})
	}
	if err != nil {
		m.stuck = fmt.Errorf("the job %q of tenant %q: %w", j.ID, j.Tenant, err)
	}
	j.Body = nil
	return nil
}

func (m *mover) send(ctx context.Context, due []*Job) error {
	packs := packsOf(due)
	err := parallel.Each(ctx, m.senders, len(packs), func(ctx context.Context, i int) error {
		return m.store.send(ctx, packs[i], time.Until(packs[i][0].Due))
	})
	if err != nil {
		return err
	}
	for _, j := range due {
		j.Body = nil
	}
	m.sent = append(m.sent, due...)
	m.moved += len(due)
	return nil
}

// send puts jobs of one queue in a message that stays hidden for the delay.
func (s *Store) send(ctx context.Context, pack []*Job, delay time.Duration) error {
	message := messageOf(pack)
	message.Note.Queued = time.Now().Add(max(delay, 0)) // so that the wait is not taken for a backlog
	text, err := message.Text(ctx, s.account)
	if err != nil {
		return err
	}
	return messaging.Open(s.account, pack[0].Queue).Send(ctx, text, delay)
}

// removeSent goes on even without the lease, since each job left behind would be repeated.
//
// It sends one transaction at a time. That is about all that a partition takes, and
// the jobs are starting meanwhile, so more would only make their calls wait.
func (m *mover) removeSent(ctx context.Context) error {
	sent := m.sent
	m.sent = nil
	for some := range slices.Chunk(sent, jobsPerTransaction) {
		_ = m.lease.hold(ctx)
		if err := inTransactions(ctx, some, m.store.deleteRows); err != nil {
			return err
		}
	}
	return m.store.deleteBodies(callopt.FailFast(ctx), sent)
}

// packsOf divides jobs, which are in order of due time, among as few messages
// as possible. Jobs share one if they are due in the same second, or are overdue.
func packsOf(due []*Job) (packs [][]*Job) {
	now := time.Now()
	room := 0
	for i, j := range due {
		size := len(j.Body) + len(j.ID) + noteBytes
		if size > room || j.Due.After(now) && !j.Due.Equal(due[i-1].Due) {
			packs = append(packs, nil)
			room = wire.MaxPackBytes
		}
		packs[len(packs)-1] = append(packs[len(packs)-1], j)
		room -= size
	}
	return packs
}

func messageOf(pack []*Job) wire.Message {
	var note wire.Note
	var bodies [][]byte
	var tries []byte
	for _, j := range pack {
		bodies = append(bodies, j.Body)
		tries = append(tries, '0'+byte(j.Tries)) //nolint:gosec // the worker allows far fewer than would overflow
		note.Origins = append(note.Origins, j.Origin)
	}
	note.Tries = string(tries)
	if len(pack) == 1 { // which may be too large or too deep for a pack
		return wire.Message{Note: note, Jobs: bodies[0]}
	}
	return wire.Message{Note: note, Jobs: wire.Pack(bodies)}
}
