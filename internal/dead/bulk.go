package dead

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

const (
	// BatchLetters is the most letters in a batch. At most batchBlobs of them
	// have their body in a blob. That bounds the bodies in memory.
	BatchLetters = 500
	batchBlobs   = 4

	// maxProblems is how many of the letters that stay a [Tally] explains.
	maxProblems = 20
)

// Action is something that can be done with dead letters.
type Action string

// The actions. Each removes the letter.
const (
	// Retry sends the job again as it was.
	Retry Action = "retry"

	// Restamp sends it as a new job, with a new id and the current time.
	Restamp Action = "restamp"

	// Overwrite is Restamp without the job's ifMatch and ifNoneMatch, so that it wins over whatever is there.
	Overwrite Action = "overwrite"

	// Discard sends nothing.
	Discard Action = "discard"
)

func (a Action) restamps() bool { return a == Restamp || a == Overwrite }

// Ref names a letter as it was when it was listed. It is much smaller than the
// letter, so a caller can first choose all the letters to act on, and count them.
type Ref struct {
	Tenant, Key string

	etag    string
	version jobs.Version
	inBlob  bool
}

// Ref returns the reference to a listed letter.
func (l *Letter) Ref() Ref {
	return Ref{Tenant: l.Tenant, Key: l.Key, etag: l.row.ETag, version: l.Version, inBlob: l.storedBlob() != ""}
}

func (r Ref) partition() string { return partitionOf(r.Tenant) }

// Select returns the letters that match the filter now.
func (s *Store) Select(ctx context.Context, f Filter) ([]Ref, error) {
	f.Brief = true
	var refs []Ref
	for l, err := range s.List(ctx, f) {
		if err != nil {
			return nil, err
		}
		refs = append(refs, l.Ref())
	}
	return refs, nil
}

// Request asks for one action on some letters.
type Request struct {
	Action  Action
	Letters []Ref

	// Queue, if set, receives the jobs in place of the queues that they came from.
	Queue string

	// Reports is how many of the jobs are asked to leave their outcome for [Store.Outcomes].
	Reports int

	// Progress, if set, is called after each batch, even one that failed, with
	// the counts so far and the letters that the batch removed.
	Progress func(total Tally, removed []Ref)
}

// Tally counts what became of the letters of a [Request].
type Tally struct {
	// Done letters were sent, if the action sends, and have been removed.
	Done int

	// Skipped letters were gone already, or had died again since they were listed.
	Skipped int

	// Failed letters could not be sent, and stay. Problems explains the first few.
	Failed   int
	Problems []string

	// Queues are those that jobs were sent to.
	Queues []string

	// Reports names those that the jobs which were sent will leave.
	Reports []string
}

// Apply carries out a request, a batch at a time. A letter that cannot be sent
// stays, and the others go on. Apply returns an error only when storage fails or
// ctx ends. The tally is then still true, and the request is safe to repeat.
func (s *Store) Apply(ctx context.Context, request Request) (Tally, error) {
	refs := slices.Clone(request.Letters)
	if request.Action.restamps() {
		// The new times must rise in the order of the jobs, or an older write would win.
		slices.SortFunc(refs, func(a, b Ref) int { return asSent(a.version).Compare(asSent(b.version)) })
	} else {
		// In the table's order, a batch can be read as a range of rows.
		slices.SortFunc(refs, func(a, b Ref) int {
			return cmp.Or(cmp.Compare(a.partition(), b.partition()), cmp.Compare(a.Key, b.Key))
		})
	}
	run := &bulkRun{Store: s, request: request}
	for len(refs) > 0 {
		size := batchSize(refs)
		removed, err := run.applyBatch(ctx, refs[:size])
		run.tally.Done += len(removed)
		if request.Progress != nil {
			request.Progress(run.tally, removed)
		}
		if err != nil {
			return run.tally, err
		}
		refs = refs[size:]
	}
	return run.tally, nil
}

// asSent returns a version with the time that the sender gave. That is the true
// order of a fast clock's jobs, whose messages may have been queued in another.
func asSent(v jobs.Version) jobs.Version {
	if v.Claimed != 0 {
		v.Nanos = v.Claimed
	}
	return v
}

// batchSize returns how many of the first letters make up the next batch.
func batchSize(refs []Ref) int {
	size := 0
	blobs := 0
	for size < min(len(refs), BatchLetters) && blobs < batchBlobs {
		if refs[size].inBlob {
			blobs++
		}
		size++
	}
	return size
}

// bulkRun is a request that is being carried out.
type bulkRun struct {
	*Store
	request Request
	tally   Tally
	clock   wire.Clock
}

// applyBatch sends jobs before it removes their letters, so that a failure between the two loses nothing.
func (r *bulkRun) applyBatch(ctx context.Context, refs []Ref) (removed []Ref, err error) {
	letters, err := r.readUnchanged(ctx, refs)
	if err != nil {
		return nil, err
	}
	r.tally.Skipped += len(refs) - len(letters)
	if r.request.Action == Discard {
		return r.remove(ctx, letters)
	}
	sent, err := r.send(ctx, letters)
	if err != nil {
		return nil, err
	}
	removed, err = r.remove(ctx, sent)
	if err != nil && len(removed) < len(sent) {
		err = fmt.Errorf("%d more were sent but are still listed, and take effect once however often they are sent: %w", len(sent)-len(removed), err)
	}
	return removed, err
}

// readUnchanged returns the letters that are still as they were listed.
func (r *bulkRun) readUnchanged(ctx context.Context, refs []Ref) ([]*Letter, error) {
	etags := map[string]map[string]string{} // by tenant, then by key
	for _, ref := range refs {
		if etags[ref.Tenant] == nil {
			etags[ref.Tenant] = map[string]string{}
		}
		etags[ref.Tenant][ref.Key] = ref.etag
	}
	var letters []*Letter
	for tenant, listed := range etags {
		found, err := r.Find(ctx, tenant, slices.Collect(maps.Keys(listed)))
		if err != nil {
			return nil, err
		}
		changed := func(l *Letter) bool { return l.row.ETag != listed[l.Key] }
		letters = append(letters, slices.DeleteFunc(found, changed)...)
	}
	return letters, nil
}

// keep records that some letters stay because of err. It returns err instead
// if storage as a whole is failing, since the other letters would fail too.
func (r *bulkRun) keep(ctx context.Context, err error, letters ...*Letter) error {
	outage := errors.Is(err, storage.ErrUnavailable) && !errors.Is(err, storage.ErrMissing)
	if outage || ctx.Err() != nil {
		return err
	}
	for _, l := range letters {
		r.tally.Failed++
		if len(r.tally.Problems) < maxProblems {
			r.tally.Problems = append(r.tally.Problems, fmt.Sprintf("the letter %.100q stays: %v", l.ID, err))
		}
	}
	return nil
}
