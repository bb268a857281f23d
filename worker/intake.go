package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stokerhq/stoker/internal/callopt"
	"github.com/stokerhq/stoker/internal/intake"
	"github.com/stokerhq/stoker/internal/jobtype"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/packer"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
)

const (
	// intakeBytes is the window of the messages that a [jobIntake] makes. It is
	// apart from the queues' windows, so that a backlog does not shut senders out.
	intakeBytes = 8 << 20

	// storeTimeout is how long a pack may take to reach the queue before its
	// senders are told to try again.
	storeTimeout = 5 * time.Second

	// eagerStores is how many packs that are not full may be on their way to a
	// queue. With one, the packs and the batches that they feed are largest.
	eagerStores = 1
)

// jobIntake is a second way into a worker's lanes, which the HTTP route uses.
//
// Jobs that are submitted together go on the queue as one message, already
// hidden, and the worker then treats that message as if it had received it. So
// no poll is waited for, and a crash leaves an ordinary message behind.
type jobIntake struct {
	worker  *Worker
	window  *window
	clock   wire.Clock
	senders *intake.Senders
	ready   chan struct{} // closed once the worker has started

	mu     sync.Mutex
	lines  map[string]*intakeLine // by queue; nil while the worker is not running
	active sync.WaitGroup         // submissions under way, and the messages that they made
}

// intakeLine is the way into one queue.
type intakeLine struct {
	source *source
	packer *packer.Packer
}

// Intake returns the function by which the HTTP route submits jobs. Call it before [Worker.Run].
func (w *Worker) Intake() func(context.Context, intake.Request) (*intake.Ticket, error) {
	if w.intake == nil {
		w.intake = &jobIntake{worker: w, window: newWindow(intakeBytes, w.cfg.Visibility), senders: intake.NewSenders(), ready: make(chan struct{})}
		// Refreshing the limit before it is stale keeps that call out of an idle worker's answers.
		w.Every(clampLimitMaxAge*2/3, w.refreshClampLimit)
	}
	return w.intake.submit
}

// run accepts jobs until the worker is told to stop. It returns when it holds no message.
func (in *jobIntake) run(p phases) {
	lines := map[string]*intakeLine{}
	for _, polled := range in.worker.sources {
		s := newSource(polled.queue, polled.dispatcher, in.window)
		s.wake = polled.wake
		lines[s.queue.Name] = &intakeLine{source: s, packer: packer.New(eagerStores, func(pack wire.Message) error {
			return in.store(p, s, pack)
		})}
	}
	in.setLines(lines)
	close(in.ready)
	<-p.fetch.Done()
	in.setLines(nil)
	in.active.Wait()
}

func (in *jobIntake) setLines(lines map[string]*intakeLine) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.lines = lines
}

// enter returns the way into a queue. Unless it fails, the caller must call in.active.Done.
func (in *jobIntake) enter(ctx context.Context, queue string) (*intakeLine, error) {
	select {
	case <-in.ready:
	case <-ctx.Done():
	case <-time.After(storeTimeout):
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.lines == nil {
		return nil, errNotRunning
	}
	if queue == "" {
		queue = in.defaultQueue()
	}
	line := in.lines[queue]
	if line == nil {
		return nil, fmt.Errorf("%w %.100q", intake.ErrUnknownQueue, queue)
	}
	in.active.Add(1)
	return line, nil
}

func (in *jobIntake) defaultQueue() string {
	queues := in.worker.cfg.Queues
	if slices.Contains(queues, jobs.DefaultQueue) {
		return jobs.DefaultQueue
	}
	return queues[0]
}

// submit checks a request's jobs, and returns once all of them are on the queue.
// The caller must then call the ticket's Wait. After an error that package
// intake does not name, some of the jobs may be stored.
func (in *jobIntake) submit(ctx context.Context, request intake.Request) (*intake.Ticket, error) {
	line, err := in.enter(ctx, request.Queue)
	if err != nil {
		return nil, err
	}
	defer in.active.Done()
	if request.Wait > 0 && in.window.full() {
		return nil, intake.ErrBusy
	}
	expected := make([]intake.Expected, len(request.Jobs))
	for i, e := range request.Jobs {
		expected[i].Unnamed = e.ID == ""
		in.complete(e)
		expected[i].Time = e.Time
	}
	tasks, err := in.check(ctx, line.source, request)
	if err != nil {
		return nil, err
	}

	entries := make([]packer.Entry, len(tasks))
	for i, t := range tasks {
		entries[i] = packer.EntryOf(t.envelope.Body)
		expected[i].Key = t.intakeKey()
	}
	ticket, err := in.senders.Expect(expected, request.Wait)
	if err != nil {
		return nil, err
	}
	// The packs are awaited even if the sender has left, so that a stop waits for them too.
	err = line.packer.Send(context.WithoutCancel(ctx), entries...)
	if err != nil {
		ticket.Abandon()
		return nil, err
	}
	return ticket, nil
}

// check decodes a request's jobs just as if they had been queued now. The tasks
// that it returns are never run.
func (in *jobIntake) check(ctx context.Context, s *source, request intake.Request) ([]*task, error) {
	m := &message{source: s, raw: &messaging.Message{Queued: time.Now()}, size: len(request.Jobs)}
	var tasks, unknown []*task
	for i, e := range request.Jobs {
		own := *e // A task changes its envelope.
		t := in.worker.firstTask(m, &own, i)
		tasks = append(tasks, t)
		if errors.Is(t.Err, jobtype.ErrUnknownType) {
			unknown = append(unknown, t)
		}
	}
	if request.Unchecked {
		return tasks, nil
	}
	served, err := in.worker.servedByOthers(ctx, unknown)
	if err != nil {
		return nil, err
	}
	for _, t := range served {
		t.Err = nil
	}
	var invalid intake.InvalidJobs
	for i, t := range tasks {
		if t.Err != nil {
			invalid = append(invalid, intake.InvalidJob{Index: i, Error: fmt.Sprintf("%.2000s", t.Err)})
		}
	}
	if invalid != nil {
		return nil, invalid
	}
	return tasks, nil
}

// complete writes the id and the time that a job lacks into its body, so that every delivery has the same.
func (in *jobIntake) complete(e *wire.Envelope) {
	known, _ := in.worker.catalog.Find(e.Type)
	hadBoth := e.ID != "" && (known.Hint || !e.Time.IsZero()) // A hint's time does not matter.
	in.clock.Complete(e)
	if e.Err == nil && !hadBoth {
		e.Body = wire.WithMembers(e.Body, wire.Member{Name: "id", Value: e.ID}, wire.Member{Name: "time", Value: e.Time})
	}
	if e.Err == nil && len(e.Body) > wire.MaxPayload {
		e.Err = fmt.Errorf("with its id and time, the job is over the limit of %d bytes", wire.MaxPayload)
	}
}

// store puts a pack on the queue and starts its jobs. While the window is full,
// it leaves the message visible instead, for whichever replica has room first.
func (in *jobIntake) store(p phases, s *source, pack wire.Message) error {
	w := in.worker
	ctx, cancel := context.WithTimeout(callopt.FailFast(p.work), storeTimeout)
	defer cancel()
	text, err := pack.Text(ctx, w.cfg.Account)
	if err != nil {
		return err
	}
	if s.window.full() || p.fetch.Err() != nil {
		defer signal(s.wake)
		return s.queue.Send(ctx, text, 0)
	}
	raw, err := s.queue.SendHidden(ctx, text, w.cfg.Visibility)
	if err != nil {
		return err
	}
	m := w.open(s, raw)
	s.window.take(m)
	w.begin(p, []*message{m}, &in.active)
	return nil
}

func (t *task) intakeKey() intake.Key {
	return intake.Key{Tenant: t.lane.Tenant, ID: t.ID, Type: t.envelope.Type, Digest: t.Digest}
}
