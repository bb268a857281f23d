package event

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stokerhq/stoker/internal/batcher"
	"github.com/stokerhq/stoker/internal/control"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

const (
	// requestTimeout is how long a receiver has to answer.
	requestTimeout = 15 * time.Second

	// localTimeout is how long a job waits for a local receiver, before it stores a delivery instead.
	localTimeout = time.Second
)

// Outbox is a worker's [Announcer]. It stores deliveries, and carries them out.
type Outbox struct {
	source  string // of the CloudEvents
	types   []string
	metrics *metrics
	enqueue func(pack []byte) error
	routes  []*route

	mu        sync.Mutex
	gathering *Gathering // nil if no event waits for others
}

// route is the way to one receiver. Each has messages of its own, so that a slow
// receiver never keeps a message that another one needs.
type route struct {
	*Receiver
	messages batcher.Batcher[[]byte]
}

// NewOutbox returns the outbox for the receivers of c. enqueue must put a pack
// of jobs on the queue of deliveries, and they must then be run by [Outbox.Deliver].
func NewOutbox(account *storage.Account, c Config, registry prometheus.Registerer, enqueue func(pack []byte) error) (*Outbox, error) {
	o := &Outbox{source: "/stoker/" + account.Name(), types: c.Types, metrics: newMetrics(registry), enqueue: enqueue}
	return o, o.addReceivers(account, c)
}

func (o *Outbox) addReceiver(name string, s sink) *Receiver {
	r := &Receiver{Name: name, health: control.Receiver{Name: name}}
	r.requests = batcher.Batcher[Record]{
		Send:       func(records []Record) error { return o.request(r, s, records) },
		EagerCalls: maxRequests / 4, MaxCalls: maxRequests, MaxItems: maxArrayEvents, MaxBytes: maxArrayBytes,
	}
	o.routes = append(o.routes, &route{Receiver: r, messages: batcher.Batcher[[]byte]{
		Send:       func(bodies [][]byte) error { return o.enqueue(wire.Pack(bodies)) },
		EagerCalls: 2, MaxCalls: 16, MaxItems: wire.MaxPack, MaxBytes: wire.MaxPackBytes,
	}})
	o.metrics.expect(name)
	return r
}

// Announce is part of [Announcer].
func (o *Outbox) Announce(ctx context.Context, events []Event) error {
	wanted := slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return !o.Wants(e.Type) })
	deliveries, err := deliveriesOf(wanted)
	if err != nil {
		return err
	}
	return o.fanOut(ctx, deliveries...)
}

// Wants reports whether events of a type are sent.
func (o *Outbox) Wants(eventType string) bool {
	return len(o.types) == 0 || slices.Contains(o.types, eventType)
}

// fanOut returns once each receiver either has the events, or has them stored for it.
func (o *Outbox) fanOut(ctx context.Context, deliveries ...Delivery) error {
	return parallel.Each(ctx, len(o.routes), len(o.routes), func(ctx context.Context, i int) error {
		r := o.routes[i]
		return r.store(ctx, r.tryLocally(ctx, deliveries))
	})
}

// tryLocally returns the deliveries that it did not make. One that it makes
// costs a single call, where storing it first would cost three.
func (r *route) tryLocally(ctx context.Context, deliveries []Delivery) []Delivery {
	if !r.local || r.Health().Failing() {
		return deliveries
	}
	ctx, cancel := context.WithTimeout(ctx, localTimeout)
	defer cancel()
	tickets := make([]*batcher.Ticket[Record], len(deliveries))
	for i, d := range deliveries {
		tickets[i] = batcher.NewTicket(sizeOf(d.Events...), d.Events...)
	}
	r.requests.Add(tickets...)
	var left []Delivery
	for i, t := range tickets {
		err := t.Wait(ctx)
		if err == nil {
			continue
		}
		if errors.Is(err, context.DeadlineExceeded) { // The next job must not wait as well.
			r.noteRequest(fmt.Errorf("it did not answer within %s", localTimeout))
		}
		r.requests.Withdraw(t)
		left = append(left, deliveries[i])
	}
	return left
}

func (r *route) store(ctx context.Context, deliveries []Delivery) error {
	var tickets []*batcher.Ticket[[]byte]
	for _, d := range deliveries {
		d.Receiver = r.Name
		body, err := d.encode()
		if err != nil {
			return err
		}
		tickets = append(tickets, batcher.NewTicket(len(body)+len(","), body))
	}
	r.messages.Add(tickets...)
	for _, t := range tickets {
		if err := t.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Deliver makes one try of a stored delivery. It may fail with [ErrBusy].
func (o *Outbox) Deliver(ctx context.Context, d Delivery) error {
	if d.Receiver == "" {
		d.Events = slices.DeleteFunc(slices.Clone(d.Events), func(r Record) bool { return !o.Wants(r.Type) })
		if len(d.Events) == 0 {
			return nil
		}
		return o.fanOut(ctx, d)
	}
	for _, r := range o.routes {
		if r.Name == d.Receiver {
			return r.deliver(ctx, d.Events)
		}
	}
	// Another replica may have it, as during a rollout, so this is a failed try like any other.
	return fmt.Errorf("this worker has no receiver %.100q; give it that webhook or queue again, or discard the delivery once it is a dead letter", d.Receiver)
}

// request sends one array to a receiver.
func (o *Outbox) request(r *Receiver, s sink, records []Record) error {
	array, err := encodeArray(o.source, records)
	if err != nil {
		return err
	}
	ids := make([]string, len(records))
	for i, record := range records {
		ids[i] = record.ID
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	err = s.send(ctx, "msg_"+storage.Digest(Key(ids...))[:32], array)
	r.noteRequest(err)
	o.metrics.observe(r.Name, len(records), err)
	if err != nil {
		// The cause is not wrapped. Even a queue's outage must use up tries, so that its deliveries are parked.
		return fmt.Errorf("%s: %s", r.Name, err.Error())
	}
	return nil
}

// Health is what this replica has last seen of each receiver.
func (o *Outbox) Health() []control.Receiver {
	health := make([]control.Receiver, len(o.routes))
	for i, r := range o.routes {
		health[i] = r.Health()
	}
	return health
}
