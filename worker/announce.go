package worker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stokerhq/stoker/internal/event"
)

// Events says where a worker sends events: Webhooks and their Secrets, a Queue,
// an Output, and which Types. The zero value sends none.
type Events = event.Config

// Event is a change that receivers are to hear of. It has a Type, a Tenant, a
// Key that is the same for every repeat of the change, and Data.
type Event = event.Event

// Announce tells the receivers of a change that a handler has made. ctx must be
// the handler's. It returns once the events can no longer be lost, without
// waiting for any webhook, and does nothing if events are off.
//
// Call it when the change is readable, also if an earlier try made the change,
// and return its error. The job then runs again until its events are stored.
func Announce(ctx context.Context, events ...Event) error {
	for _, e := range events {
		if e.Type == "" || e.Key == "" {
			return Invalid(fmt.Errorf("an event needs a type and a key, such as its job's id; this one has %.100q and %.100q", e.Type, e.Key))
		}
	}
	return event.Announce(ctx, events...)
}

// AddEventTypes names the types of event that handlers of your own announce,
// so that they can be chosen with the Types of [Events].
func (w *Worker) AddEventTypes(types ...string) { event.AddTypes(&w.cfg.Events, types...) }

// announcing returns the context in which a handler runs tasks.
func (w *Worker) announcing(ctx context.Context, tasks []*task) context.Context {
	var scope event.Scope
	if w.deliveries != nil {
		scope.Announcer = w.deliveries.outbox
		scope.BulkQueue = w.cfg.BulkQueue
		scope.Retry = slices.ContainsFunc(tasks, (*task).mayHaveRun)
		if handler := tasks[0].lane.handler; handler.size > 1 && !handler.long {
			scope.Defer = func(events []Event) { w.gather(tasks, events) }
		}
		if len(tasks) == 1 {
			scope.Job = tasks[0].ID
			scope.Actor = tasks[0].Actor
		}
	}
	return event.WithScope(ctx, scope)
}

// Events wait this long for those of the other jobs in their pack. They wait
// longer in a backlog, where their jobs have waited longer than that already.
const (
	packPatience    = 60 * time.Millisecond
	backlogPatience = time.Second
)

// gather announces a batch's events in the background, and keeps its messages until that is done.
func (w *Worker) gather(tasks []*task, events []Event) {
	var patience time.Duration
	switch first := tasks[0]; {
	case first.message.size == 1:
	case time.Since(first.message.received) > backlogPatience:
		patience = backlogPatience
	default:
		patience = packPatience
	}
	gathering := w.deliveries.outbox.Gather(events, patience)
	for _, t := range tasks {
		t.message.events.add(gathering)
	}
}

// pendingEvents are those that a message is the outbox of.
type pendingEvents struct {
	mu         sync.Mutex
	gatherings []*event.Gathering
}

func (p *pendingEvents) add(g *event.Gathering) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.gatherings, g) {
		p.gatherings = append(p.gatherings, g)
	}
}

// awaitEvents returns once m's events are stored. If they cannot be, m is to go
// back as it came, so that its jobs announce them again.
func (m *message) awaitEvents(ctx context.Context) {
	m.events.mu.Lock()
	gatherings := m.events.gatherings
	m.events.mu.Unlock()
	for _, g := range gatherings {
		if err := g.Wait(ctx); err != nil {
			m.wait = awaitStorage(err)
		}
	}
}

// mayHaveRun reports whether an earlier try of t may have been cut short.
func (t *task) mayHaveRun() bool {
	note := t.message.content.Note
	return t.attempted || t.tries > 0 || note.Waits > 0 || t.message.raw.Deliveries-note.Deliveries > 1
}
