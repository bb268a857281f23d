package worker

import (
	"slices"
	"sync"

	"github.com/stokerhq/stoker/internal/jobtype"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/wire"
)

// A queue is first in, first out, so one tenant's flood would keep every later job
// waiting. While one tenant fills the window, the worker therefore goes on
// receiving. That tenant's messages wait in the flood buffer as text, which takes a
// third of the memory of their decoded jobs. The others overtake them.

// floodReceive is how many messages are received at a time to get past a flood.
// The time that those calls take is what the other tenants wait for.
const floodReceive = 2 * messaging.MaxReceive

// anyTenant stands for the tenants of a message whose jobs cannot be seen.
const anyTenant = "*/*"

// floodBuffer is the messages of a queue that are held, and wait for room in its window.
// They enter it in the order in which they came.
type floodBuffer struct {
	mu      sync.Mutex
	bytes   int
	tenants map[string]int  // how many of the messages have jobs of each
	last    <-chan struct{} // closed when the latest message has left; nil at first
}

func (f *floodBuffer) size() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.bytes
}

// add takes a message if it has jobs of the flooding tenant, or would overtake a
// job of one of its own tenants. The message must wait for turn, unless that is
// nil, and then call leave.
func (f *floodBuffer) add(bytes int, tenants []string, flooder string) (turn <-chan struct{}, leave func(), added bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	mustWait := func(tenant string) bool {
		return tenant == anyTenant || flooder != "" && tenant == flooder || f.tenants[tenant] > 0
	}
	if f.tenants[anyTenant] == 0 && !slices.ContainsFunc(tenants, mustWait) {
		return nil, nil, false
	}
	f.count(bytes, tenants, 1)
	turn = f.last
	left := make(chan struct{})
	f.last = left
	return turn, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.count(bytes, tenants, -1)
		close(left)
	}, true
}

func (f *floodBuffer) count(bytes int, tenants []string, sign int) {
	f.bytes += sign * bytes
	for _, tenant := range tenants {
		f.tenants[tenant] += sign
		if f.tenants[tenant] == 0 {
			delete(f.tenants, tenant)
		}
	}
}

// flooder returns the tenant whose jobs fill the window, if there is room to receive past them.
func (s *source) flooder() string {
	if s.flood == nil || s.flood.size() >= s.window.floodLimit() {
		return ""
	}
	return s.dispatcher.dominantTenant()
}

// divert moves a message to the flood buffer if it belongs there, and reports whether it did.
func (w *Worker) divert(p phases, m *message, flooder string, held *sync.WaitGroup) bool {
	s := m.source
	if s.flood == nil || flooder == "" && s.flood.size() == 0 {
		return false
	}
	turn, leave, added := s.flood.add(messageWeight+len(m.raw.Text), tenantsIn(m.raw.Text), flooder)
	if !added {
		return false
	}
	// Decoded jobs take more than their weight while they run, so ceding half of the text pays for all of it.
	ceded := len(m.raw.Text) / 2
	s.window.cede(ceded)
	held.Go(func() {
		defer leave()
		defer s.window.cede(-ceded)
		w.beginInTurn(p, m, turn, s.window.full, held)
	})
	return true
}

// overtakeInTurn is for the messages that overtake a flood when others already crowd
// the window. Decoded all at once, they could take more memory than the window
// itself. It returns when each of them has begun.
func (w *Worker) overtakeInTurn(p phases, messages []*message, held *sync.WaitGroup) {
	var waiting sync.WaitGroup
	var last <-chan struct{}
	for _, m := range messages {
		turn := last
		begun := make(chan struct{})
		last = begun
		waiting.Go(func() {
			defer close(begun)
			w.beginInTurn(p, m, turn, m.source.window.crowded, held)
		})
	}
	waiting.Wait()
}

// beginInTurn keeps a message hidden and undecoded until turn is closed, unless
// that is nil, and then for as long as its window has no room.
func (w *Worker) beginInTurn(p phases, m *message, turn <-chan struct{}, noRoom func() bool, held *sync.WaitGroup) {
	w.keepHidden(p.cleanup, m, goDone(func() {
		if turn != nil {
			select {
			case <-turn:
			case <-p.fetch.Done():
			}
		}
		m.source.window.waitWhile(p.fetch, noRoom)
	}))
	w.enterWindow(m)
	w.begin(p, []*message{m}, held) // If the worker is stopping, this gives it back.
}

// tenantsIn returns the tenants that a message's jobs name.
func tenantsIn(text string) []string {
	content, err := wire.ParseMessage(text)
	if err != nil || content.Note.Payload != "" {
		return []string{anyTenant}
	}
	pack, err := wire.Unpack(content.Jobs)
	if err != nil {
		return []string{anyTenant}
	}
	tenants := make([]string, len(pack))
	for i, e := range pack {
		tenants[i] = jobtype.TenantOf(e)
	}
	slices.Sort(tenants)
	return slices.Clone(slices.Compact(tenants))
}
