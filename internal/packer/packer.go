// Package packer gathers the jobs of concurrent senders into packs, so that
// they share the cost of a message.
package packer

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/stokerhq/stoker/internal/wire"
)

const (
	// maxStores is the most packs that are being stored at a time.
	maxStores = 16

	// maxSharedDepth is the decoder's 10,000 levels, less one for the pack and one for a [wire.Note].
	maxSharedDepth = 10_000 - 2
)

// Packer is safe for concurrent use, and needs no closing.
type Packer struct {
	store       func(wire.Message) error
	eagerStores int

	mu      sync.Mutex
	waiting []*pack // only the last has room
	stores  int     // the calls of store that are under way
}

// New returns a packer that hands each pack to store. A pack is shared, so no
// one sender can cancel that call, and store must bound its own time.
//
// A pack that still has room leaves only while fewer than eagerStores are under
// way. So there is no timer: a lone job leaves at once, and under load jobs
// gather for as long as a call takes.
func New(eagerStores int, store func(wire.Message) error) *Packer {
	return &Packer{store: store, eagerStores: eagerStores}
}

// Entry is the JSON of one job.
type Entry struct {
	Body []byte

	// Alone marks what would make a shared pack unreadable: a pack, broken JSON, or a job that may be too deep.
	Alone bool
}

// EntryOf returns the entry for a job that is known to be one valid JSON value.
func EntryOf(body []byte) Entry {
	// Counting brackets overstates the depth, which only costs a large job a message of its own.
	depth := bytes.Count(body, []byte("[")) + bytes.Count(body, []byte("{"))
	return Entry{Body: body, Alone: depth > maxSharedDepth}
}

type pack struct {
	bodies [][]byte
	size   int
	closed bool
	sent   chan struct{}
	err    error // set before sent is closed
}

func (p *pack) takes(e Entry) bool {
	return !p.closed && !e.Alone && p.size+len(e.Body)+1 <= wire.MaxPackBytes && len(p.bodies) < wire.MaxPack
}

func (p *pack) message() wire.Message {
	if len(p.bodies) == 1 {
		return wire.Message{Jobs: p.bodies[0]}
	}
	return wire.Message{Jobs: wire.Pack(p.bodies)}
}

// Send returns once every pack that holds one of the entries is stored or has
// failed. If ctx ends first, the packs are still on their way.
func (p *Packer) Send(ctx context.Context, entries ...Entry) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var failure error
	for _, pack := range p.add(entries) {
		select {
		case <-pack.sent:
			if failure == nil {
				failure = pack.err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return failure
}

// add returns the packs that the entries went into.
func (p *Packer) add(entries []Entry) (packs []*pack) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range entries {
		if n := len(p.waiting); n == 0 || !p.waiting[n-1].takes(e) {
			p.waiting = append(p.waiting, &pack{size: 1, closed: e.Alone, sent: make(chan struct{})})
		}
		last := p.waiting[len(p.waiting)-1]
		last.bodies = append(last.bodies, e.Body)
		last.size += len(e.Body) + 1
		packs = append(packs, last)
	}
	p.start()
	return slices.Compact(packs)
}

// mayStore reports whether the oldest waiting pack may leave now.
func (p *Packer) mayStore() bool {
	switch len(p.waiting) {
	case 0:
		return false
	case 1: // It may still have room.
		return p.stores < p.eagerStores
	default:
		return p.stores < maxStores
	}
}

// start stores the packs that may leave. The caller holds p.mu.
func (p *Packer) start() {
	for p.mayStore() {
		next := p.waiting[0]
		p.waiting[0] = nil
		p.waiting = p.waiting[1:]
		p.stores++
		go func() {
			next.err = p.store(next.message())
			close(next.sent)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.stores--
			p.start()
		}()
	}
}
