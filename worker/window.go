package worker

import (
	"context"
	"sync"
	"time"

	"github.com/stokerhq/stoker/storage"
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
// Messages that are parked behind a stalled lane count only against the most
// that it may grow to, so that other tenants still have room.
type window struct {
	most int
	aim  time.Duration

	mu      sync.Mutex
	size    int
	held    int
	parked  int           // the part of held that waits for stalled lanes
	leaving int           // the part of held that only waits to be deleted or given back
	changed chan struct{} // closed when room is made; nil if nobody waits
}

func newWindow(most int, visibility time.Duration) *window {
	most = max(most, smallestWindow)
	start := int(float64(most) * visibility.Minutes())
	return &window{most: most, aim: visibility / 4, size: min(max(start, smallestWindow), most)}
}

// await returns how many messages of a typical weight there is room for, or 0
// if ctx ends first. It calls blocked before it waits for jobs, and not only for deletes.
func (w *window) await(ctx context.Context, typical int, blocked func()) int {
	for ctx.Err() == nil {
		w.mu.Lock()
		n := min(max(w.size/2/typical, 1), storage.MaxReceive)
		lacking := w.held + n*typical - min(w.size+w.parked, w.most)
		if w.held == 0 || lacking <= 0 {
			w.mu.Unlock()
			return n
		}
		if w.changed == nil {
			w.changed = make(chan struct{})
		}
		changed, soon := w.changed, lacking <= w.leaving
		w.mu.Unlock()
		if !soon {
			blocked()
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return 0
}

func (w *window) take(m *message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held += m.weight
}

// park lets m wait for a stalled lane, unless such messages have their share
// already. One that is running cannot be given back, and is always parked.
func (w *window) park(m *message, running bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !m.parked && !m.released && (running || w.parked == 0 || w.parked+m.weight <= w.size/4) {
		m.parked = true
		w.parked += m.weight
		w.announce()
	}
	return m.parked
}

// leave notes that m's jobs are over. release must follow.
func (w *window) leave(m *message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	m.leaving = m.weight
	w.leaving += m.leaving
}

func (w *window) release(m *message, finished bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leaving -= m.leaving
	w.held -= m.weight
	m.released = true
	switch {
	case m.parked:
		w.parked -= m.weight
	case !finished:
	case time.Since(m.received) < w.aim:
		w.size = min(w.size+m.weight, w.most)
	default:
		w.size = max(w.size-m.weight/2, smallestWindow)
	}
	w.announce()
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
	return w.held
}
