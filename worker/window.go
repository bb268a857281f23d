package worker

import (
	"context"
	"sync"
	"time"

	"github.com/stokerhq/stoker/internal/messaging"
)

// The weight of a message is roughly the memory that it takes while it is held.
const (
	liveBytes = 12 << 20
	bulkBytes = 6 << 20

	smallestWindow = 768 << 10
	messageWeight  = 8 << 10 // its goroutine, mostly
	jobWeight      = 512
	payloadWeight  = 256 << 10 // its bytes are bounded apart; this keeps few waiting for them
)

// window bounds the messages held from a queue. It grows while they are finished within a
// quarter of their lease, and shrinks while they are not, so that a slow
// worker leaves the backlog to other replicas and spends little on renewals.
// Messages that are set aside behind a stalled lane count only against the most
// that it may grow to, so that other tenants still have room.
type window struct {
	most int
	aim  time.Duration

	mu      sync.Mutex
	size    int
	ceded   int           // what the flood buffer has taken from size
	total   usage         // the sum of the messages' own
	changed chan struct{} // closed when room is made; nil if nobody waits
}

// usage is weight that counts against a window. A message's own is zero before
// take and after release. In between, each field is its whole weight or nothing.
type usage struct {
	held    int
	stalled int // the part of held that has waited for a stalled lane
	leaving int // the part of held that only waits to be deleted or given back
}

func newWindow(most int, visibility time.Duration) *window {
	most = max(most, smallestWindow)
	start := int(float64(most) * visibility.Minutes())
	return &window{most: most, aim: visibility / 4, size: min(max(start, smallestWindow), most)}
}

// await returns how many messages of a typical weight there is room for, or 0
// if ctx ends first. It calls blocked before it waits for jobs, and not only for deletes.
// If that returns true, the messages have room in the flood buffer, and await returns floodReceive.
func (w *window) await(ctx context.Context, typical int, blocked func() (goOn bool)) int {
	for ctx.Err() == nil {
		w.mu.Lock()
		// A receive fills from a quarter to half of the window. If it waited for
		// more room, the lanes would run dry before its messages came.
		fewest := min(max(w.size/4/typical, 1), messaging.MaxReceive)
		n := min(max(w.size/2/typical, 1), messaging.MaxReceive)
		room := w.capacity() - w.total.held
		lacking := fewest*typical - room
		if w.total.held == 0 || lacking <= 0 {
			w.mu.Unlock()
			return min(n, max(room/typical, 1))
		}
		changed := w.nextChange()
		soon := lacking <= w.total.leaving
		w.mu.Unlock()
		if !soon && blocked() {
			return floodReceive
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return 0
}

// capacity is the weight that may be held now. It needs the lock.
func (w *window) capacity() int {
	return min(max(w.size-w.ceded, smallestWindow)+w.total.stalled, w.most)
}

// cede gives some of the window's memory to the flood buffer, or takes it back if weight is negative.
func (w *window) cede(weight int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ceded += weight
	w.announce()
}

// waitWhile returns once noRoom is false, or ctx has ended. It asks again whenever room is made.
func (w *window) waitWhile(ctx context.Context, noRoom func() bool) {
	for ctx.Err() == nil {
		w.mu.Lock()
		changed := w.nextChange()
		w.mu.Unlock()
		if !noRoom() {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// floodLimit is how many bytes may wait in the queue's flood buffer. It is zero
// once the window has shrunk to a third of its most, so a slow worker leaves
// a flood to other replicas. It is also zero while overtaking messages crowd the window.
func (w *window) floodLimit() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.total.held > w.size+w.most/8 {
		return 0
	}
	return min(max(6*(w.size-w.most/3), 0), w.most*4/3)
}

// full reports whether the window has no room left.
func (w *window) full() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.total.held >= w.capacity()
}

// crowded reports whether the messages that overtake a flood have taken all that they may beyond the window.
func (w *window) crowded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.total.held > max(w.size, w.capacity())+w.most/8
}

func (w *window) take(m *message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	m.usage.held = m.weight
	w.total.held += m.weight
}

// setAside lets m wait for a stalled lane, unless such messages have their share
// already. One that is running cannot be given back, and is always set aside.
func (w *window) setAside(m *message, running bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	more := m.usage.held - m.usage.stalled // none if m is set aside already, or released
	if more > 0 && (running || w.total.stalled == 0 || w.total.stalled+more <= w.size/4) {
		m.usage.stalled += more
		w.total.stalled += more
		w.announce()
	}
	return m.usage.stalled > 0
}

// leave notes that m's jobs are over. release must follow.
func (w *window) leave(m *message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	m.usage.leaving = m.weight
	w.total.leaving += m.weight
}

// release frees m's room, and sizes the window by how long m took.
func (w *window) release(m *message, finished bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case m.usage.stalled > 0 || !finished: // its time says nothing about this worker's speed
	case time.Since(m.received) < w.aim:
		w.size = min(w.size+m.weight, w.most)
	default:
		w.size = max(w.size-m.weight/2, smallestWindow)
	}
	w.total.held -= m.usage.held
	w.total.stalled -= m.usage.stalled
	w.total.leaving -= m.usage.leaving
	m.usage = usage{}
	w.announce()
}

func (w *window) nextChange() <-chan struct{} {
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.changed
}

func (w *window) announce() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

func (w *window) bytes() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.total.held
}
