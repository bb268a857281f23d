// Package packer gathers the jobs of concurrent senders into packs, so that
// they share the cost of a message.
package packer

import (
	"bytes"
	"context"

	"github.com/stokerhq/stoker/internal/batcher"
	"github.com/stokerhq/stoker/internal/wire"
)

const (
	// maxStores is the most packs that are being stored at a time.
	maxStores = 16

	// maxSharedDepth is the decoder's 10,000 levels, less one for the pack and one for a [wire.Note].
	maxSharedDepth = 10_000 - 2
)

// Packer is safe for concurrent use, and needs no closing.
type Packer struct{ packs batcher.Batcher[[]byte] }

// New returns a packer that hands each pack to store. A pack is shared, so no
// one sender can cancel that call, and store must bound its own time.
//
// A pack that still has room leaves only while fewer than eagerStores are under way.
func New(eagerStores int, store func(wire.Message) error) *Packer {
	send := func(bodies [][]byte) error {
		if len(bodies) == 1 {
			return store(wire.Message{Jobs: bodies[0]})
		}
		return store(wire.Message{Jobs: wire.Pack(bodies)})
	}
	return &Packer{batcher.Batcher[[]byte]{
		Send: send, EagerCalls: eagerStores, MaxCalls: maxStores, MaxItems: wire.MaxPack, MaxBytes: wire.MaxPackBytes - len("["),
	}}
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

// Send returns once every pack that holds one of the entries is stored or has
// failed. If ctx ends first, the packs are still on their way.
func (p *Packer) Send(ctx context.Context, entries ...Entry) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	tickets := make([]*batcher.Ticket[[]byte], len(entries))
	for i, e := range entries {
		size := len(e.Body) + len(",")
		if e.Alone {
			size = wire.MaxPackBytes // which leaves no room for another
		}
		tickets[i] = batcher.NewTicket(size, e.Body)
	}
	p.packs.Add(tickets...)

	var failure error
	for _, t := range tickets {
		err := t.Wait(ctx)
		if failure == nil {
			failure = err
		}
	}
	return failure
}
