package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/jobtype"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// doneChar stands in [wire.Note.Tries] for a job that needs nothing more.
const doneChar = '-'

// message is a message that the worker holds.
type message struct {
	source   *source
	raw      *messaging.Message // its pop receipt belongs to the goroutine in hold
	content  wire.Message
	received time.Time // or, if it waited in the flood buffer, when it left
	leased   time.Time // when its lease began or was last renewed
	weight   int
	usage    usage // what it adds to its window's total; guarded by the window

	// opaque is set for text that is not JSON, and so cannot carry a note.
	opaque bool

	tasks []*task // the jobs that are not done yet
	size  int     // how many jobs it has in all

	// wait is set if the message goes back as a whole, with no job run.
	wait *postponement

	payload *blobstore.Blob
	loaded  int64 // what it has taken of its dispatcher's payloads

	events pendingEvents

	lost atomic.Bool
}

// open decodes a message. Its jobs are missing if they came by blob: see load.
func (w *Worker) open(s *source, raw *messaging.Message) *message {
	m := newMessage(s, raw)
	w.parse(m)
	return m
}

func newMessage(s *source, raw *messaging.Message) *message {
	return &message{source: s, raw: raw, leased: time.Now()}
}

func (w *Worker) parse(m *message) {
	m.received = time.Now()
	content, err := wire.ParseMessage(m.raw.Text)
	m.content = content
	switch {
	case err != nil:
		m.reject(dead.Unreadable, err)
	case content.Note.Payload == "":
		w.unpack(m)
	default:
		m.weight = payloadWeight
	}
	m.weight += messageWeight + 2*len(m.raw.Text) + jobWeight*len(m.tasks)
}

// load fetches and decodes the jobs that came by blob.
func (w *Worker) load(ctx context.Context, m *message) error {
	if err := m.source.dispatcher.payloads.Acquire(ctx, wire.MaxPayload); err != nil {
		return err
	}
	blob, err := m.content.Load(ctx, w.cfg.Account)
	m.payload = blob
	m.loaded = min(int64(len(m.content.Jobs)), wire.MaxPayload)
	m.source.dispatcher.payloads.Release(wire.MaxPayload - m.loaded)
	switch {
	case err == nil:
		w.unpack(m)
	case errors.Is(err, storage.ErrUnavailable) || ctx.Err() != nil:
		return err
	default:
		m.reject(dead.PayloadMissing, err)
	}
	return nil
}

func (w *Worker) unpack(m *message) {
	pack, err := wire.Unpack(m.content.Jobs)
	if err != nil {
		m.reject(dead.Unreadable, err)
		return
	}
	m.size = len(pack)
	for i, e := range pack {
		tries := 0
		if progress := m.content.Note.Tries; len(progress) == len(pack) {
			if progress[i] == doneChar {
				continue
			}
			tries = min(max(int(progress[i])-'0', 0), mostTries)
		}
		t := w.firstTask(m, e, i)
		t.tries = tries
		m.tasks = append(m.tasks, t)
	}
}

// firstTask returns the task of the job at an index of m. If that job starts a chain, the whole chain is checked.
func (w *Worker) firstTask(m *message, e *wire.Envelope, index int) *task {
	t := w.newTask(m, e, m.originOf(e, index))
	t.index = index
	if t.Err == nil && t.Chained {
		t.Err = w.checkLinks(t)
	}
	return t
}

func (w *Worker) newTask(m *message, e *wire.Envelope, origin wire.Origin) *task {
	t := &task{message: m, envelope: e, origin: origin, kind: unknownKind}
	t.ID = t.origin.ID
	t.Digest = e.Digest()
	t.Actor = e.Actor
	t.Reply = e.Reply
	t.Chained = e.Then != nil
	t.Waits = m.waitsSinceOutage()
	t.Payload = m.content.Note.Payload
	t.Requeued = len(m.content.Note.Origins) > 0
	if known, ok := w.catalog.Find(e.Type); ok {
		t.kind = known.Name
		t.hint = known.Hint
	}

	t.Args, t.lane.Lane, t.Err = w.decode(e)
	if t.Err != nil {
		t.lane.Tenant = jobtype.TenantOf(e)
	}
	if t.Chained || t.scheduled() {
		// From here on the envelope has the id and the time that count, which a link takes its own from.
		e.ID = t.ID
		e.Time = later(cmp.Or(e.Time, origin.Queued), e.RunAt)
	}
	t.Version = versionOf(cmp.Or(e.Time, origin.Queued), t.queued())
	t.Version.Place = origin.Place
	t.Version.ID = t.ID
	t.Receipt = jobs.Receipt{Tenant: t.lane.Tenant, ID: t.ID}
	if t.keepsResult() {
		t.Receipt.Fingerprint = result.Fingerprint(m.source.queue.Name, e.Type, e.Data)
	}
	if t.Err != nil {
		return t
	}

	if err := checkSkew(e.Time, t.queued()); t.timed() && err != nil {
		t.Err = fatal(dead.FutureTime, err)
		return t
	}
	if err := e.CheckWait(origin.Queued.Add(wire.MaxSkew)); err != nil {
		t.Err = Invalid(err)
		return t
	}
	h := w.handlers[t.kind]
	t.lane.handler = h
	_, laned := t.Args.(interface{ Lane() jobs.Lane })
	if !laned && h.size == 1 && !h.long {
		t.lane.Key = t.ID
	}
	return t
}

// checkSkew refuses a time that no sender with a right clock could have given.
func checkSkew(claimed, queued time.Time) error {
	ahead := claimed.Sub(queued)
	if ahead <= wire.MaxSkew+time.Second { // queued is rounded down
		return nil
	}
	return fmt.Errorf(`its time is %s after its message was queued; check the sender's clock and offset, or use "runAt" to run it later`, ahead.Round(time.Second))
}

// originOf returns the id, queued time and place that a job had in its first message.
func (m *message) originOf(e *wire.Envelope, index int) wire.Origin {
	origin := wire.Origin{ID: m.id() + "." + strconv.Itoa(index), Queued: m.queued(), Place: index}
	if origins := m.content.Note.Origins; len(origins) == m.size {
		origin = origins[index]
	}
	if e.ID != "" {
		origin.ID = e.ID
	}
	return origin
}

// decode returns a job's arguments and lane, or a final error. It runs a job
// type's own methods, and before the message can be known for a suspect, so a
// panic here would otherwise end every worker that received it.
func (w *Worker) decode(e *wire.Envelope) (args jobs.Args, lane jobs.Lane, err error) {
	defer func() {
		if r := recover(); r != nil {
			args, lane, err = nil, jobs.Lane{}, fatal(dead.Panicked, w.panicked(e.Type, r))
		}
	}()
	args, err = w.catalog.Decode(e)
	if errors.Is(err, jobtype.ErrUnknownType) {
		return nil, lane, fatal(dead.UnknownType, err)
	}
	if err != nil {
		return nil, lane, Invalid(err)
	}
	// The tenant is the key of the job's result and of its dead letter.
	lane = jobs.LaneOf(args)
	if lane.Tenant != "" {
		if err := wire.CheckTenant(lane.Tenant); err != nil {
			return nil, jobs.Lane{}, Invalid(err)
		}
	}
	return args, lane, nil
}

// reject makes one dead letter of the whole message.
func (m *message) reject(reason string, cause error) {
	t := &task{message: m, envelope: &wire.Envelope{Body: []byte(m.raw.Text)}, kind: unknownKind}
	t.ID = m.id()
	t.Err = fatal(reason, cause)
	m.opaque = true
	m.tasks = []*task{t}
	m.size = 1
}

// waitsSinceOutage is [Job.Waits]. After an outage a patch must wait afresh for its save, which was held up too.
func (m *message) waitsSinceOutage() int {
	if m.content.Note.Awaits != "" {
		return 0
	}
	return m.content.Note.Waits
}

func (m *message) id() string { return cmp.Or(m.content.Note.ID, m.raw.ID) }

func (m *message) queued() time.Time { return cmp.Or(m.content.Note.Queued, m.raw.Queued) }

// expiring reports whether the service might delete m before it could be tried again.
func (m *message) expiring(visibility time.Duration) bool {
	return m.raw.HasTTL() && time.Until(m.raw.Expires) < 2*visibility+5*time.Minute
}

// servedHere is false if this replica has a handler for none of m's jobs.
func (m *message) servedHere() bool {
	return len(m.tasks) == 0 || slices.ContainsFunc(m.tasks, func(t *task) bool { return !errors.Is(t.Err, jobtype.ErrUnknownType) })
}
