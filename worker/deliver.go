package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stokerhq/stoker/internal/callopt"
	"github.com/stokerhq/stoker/internal/control"
	"github.com/stokerhq/stoker/internal/event"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

const (
	// A delivery that waits for a slow receiver keeps its slot. So there are more
	// slots than the window can fill, and each receiver limits its own requests.
	deliverySlots = 4096
	deliveryBytes = 2 << 20

	// drainPatience is the longest delay of a delivery that a draining worker
	// waits for. One that has longer to wait is parked.
	drainPatience = 5 * time.Second
)

// deliveryRetries are 2, 3, 4.5 seconds apart and so on, and last for three days.
func deliveryRetries() Retries {
	return Retries{Tries: mostTries, Delay: 2 * time.Second, MaxDelay: 77 * time.Minute, growth: 1.5}
}

// deliveries is the part of a worker that sends events. It has its own queue,
// window and dispatcher, so that receivers take nothing from other jobs.
type deliveries struct {
	outbox *event.Outbox
	source *source

	mu      sync.Mutex
	serving *phases        // nil unless the worker serves
	held    sync.WaitGroup // the messages that were begun without being received
}

// setUpDeliveries does nothing if events are off.
func (w *Worker) setUpDeliveries() error {
	events := w.cfg.Events
	if err := events.Check(); err != nil || !events.On() {
		return err
	}
	name := event.QueueFor(w.cfg.BulkQueue)
	if slices.Contains(w.cfg.Queues, name) {
		return fmt.Errorf("%q cannot be a queue of jobs, because deliveries of events wait there", name)
	}
	if events.Queue != "" {
		if events.Queue == name || events.Queue == w.cfg.BulkQueue || slices.Contains(w.cfg.Queues, events.Queue) {
			return fmt.Errorf("%q cannot be the events queue, because the worker reads it", events.Queue)
		}
		queue := storage.Queues(events.Queue)
		if err := queue[0].CheckName(); err != nil {
			return err
		}
		w.Need(queue)
	}
	outbox, err := event.NewOutbox(w.cfg.Account, events, w.cfg.Metrics, w.enqueueDeliveries)
	if err != nil {
		return err
	}
	dispatcher := newDispatcher(deliverySlots, w.cfg.Visibility, nil)
	s := newSource(messaging.Open(w.cfg.Account, name), dispatcher, newWindow(deliveryBytes, w.cfg.Visibility))
	w.deliveries = &deliveries{outbox: outbox, source: s}
	w.sources = append(w.sources, s) // last, so that a drain looks at it after the queues that feed it
	w.dispatchers = append(w.dispatchers, dispatcher)
	w.Need(storage.Queues(name))
	Handle(w, w.deliver)
	Handle(w, w.giveNotice)
	return w.SetRetries(event.Delivery{}, deliveryRetries())
}

func (w *Worker) deliver(ctx context.Context, _ Job, d event.Delivery) error {
	err := w.deliveries.outbox.Deliver(ctx, d)
	if errors.Is(err, event.ErrBusy) {
		return &postponement{cause: waitAsked, backsOff: true}
	}
	return err
}

// isDeliveries reports whether s is the queue of deliveries.
func (w *Worker) isDeliveries(s *source) bool { return w.deliveries != nil && s == w.deliveries.source }

// screenDelivery refuses a delivery or a notice that came by another queue. Those
// who may send jobs must not be able to have events of their own making signed.
func (w *Worker) screenDelivery(t *task) {
	_, isDelivery := t.Args.(event.Delivery)
	_, isNotice := t.Args.(deathNotice)
	if !isDelivery && !isNotice || t.Err != nil {
		return
	}
	t.hint = true // Its tenant is only a label, and needs none of the checks.
	if !w.isDeliveries(t.message.source) {
		t.Err = Invalid(fmt.Errorf("%s is taken only from the queue %s", t.kind, w.deliveries.source.queue.Name))
	}
}

// shortestPark is the least delay for which a task is parked.
func (w *Worker) shortestPark(t *task) time.Duration {
	if w.cfg.Drain && w.isDeliveries(t.message.source) {
		return drainPatience
	}
	return waiting.ShortestWait
}

// enqueueDeliveries stores a pack in a message that is already hidden, and begins
// it as if it had been received. So no poll is waited for, and a crash leaves an
// ordinary message.
func (w *Worker) enqueueDeliveries(pack []byte) error {
	d := w.deliveries
	p := d.phases()
	if p == nil {
		return errors.New("the worker has stopped")
	}
	content := wire.Message{Jobs: pack}
	text, err := content.Text(p.cleanup, w.cfg.Account)
	if err != nil {
		return err
	}
	raw, err := d.source.queue.SendHidden(callopt.FailFast(p.cleanup), text, w.cfg.Visibility)
	if err != nil {
		return err
	}
	m := w.open(d.source, raw)

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.serving != nil { // Otherwise the message shows when its lease runs out.
		d.source.window.take(m)
		w.begin(*p, []*message{m}, &d.held)
	}
	return nil
}

func (d *deliveries) phases() *phases {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.serving
}

// serveDeliveries lets deliveries be enqueued. stop returns once none of them is held.
func (w *Worker) serveDeliveries(p phases) (stop func()) {
	d := w.deliveries
	if d == nil {
		return func() {}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.serving = &p
	return func() {
		d.mu.Lock()
		d.serving = nil
		d.mu.Unlock()
		d.held.Wait()
	}
}

// receivers returns what this replica has last seen of each receiver.
func (w *Worker) receivers() []control.Receiver {
	if w.deliveries == nil {
		return nil
	}
	return w.deliveries.outbox.Health()
}
