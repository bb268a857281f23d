package jobs

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/stokerhq/stoker/storage"
)

const (
	// A pack that still has room leaves only while fewer than this are under
	// way. So there is no timer: a lone job leaves at once, and under load jobs
	// gather for as long as a call takes.
	eagerSenders = 2

	maxSenders = 16
)

// packer gathers concurrent sends into messages.
type packer struct {
	account *storage.Account
	queue   *storage.Queue

	mu      sync.Mutex
	waiting []*pack // only the last has room
	senders int
}

type pack struct {
	bodies [][]byte
	size   int
	sent   chan struct{}
	err    error // set before sent is closed
}

func (p *packer) send(ctx context.Context, bodies [][]byte) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for _, pack := range p.add(bodies) {
		select {
		case <-pack.sent:
			if pack.err != nil {
				return pack.err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// add returns the packs that the bodies went into.
func (p *packer) add(bodies [][]byte) (packs []*pack) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, body := range bodies {
		if n := len(p.waiting); n == 0 || p.waiting[n-1].size+len(body)+1 > MaxPackBytes {
			p.waiting = append(p.waiting, &pack{size: 1, sent: make(chan struct{})})
		}
		last := p.waiting[len(p.waiting)-1]
		last.bodies, last.size = append(last.bodies, body), last.size+len(body)+1
		packs = append(packs, last)
	}
	p.start()
	return slices.Compact(packs)
}

func (p *packer) start() {
	for len(p.waiting) > 1 && p.senders < maxSenders || len(p.waiting) > 0 && p.senders < eagerSenders {
		next := p.waiting[0]
		p.waiting[0], p.waiting = nil, p.waiting[1:]
		p.senders++
		go func() {
			// The pack is shared, so no one sender may cancel it. The account's patience bounds it.
			next.err = p.post(context.Background(), next.bodies)
			close(next.sent)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.senders--
			p.start()
		}()
	}
}

func (p *packer) post(ctx context.Context, bodies [][]byte) error {
	m := Message{Jobs: bodies[0]}
	if len(bodies) > 1 {
		m.Jobs = slices.Concat([]byte("["), bytes.Join(bodies, []byte(",")), []byte("]"))
	}
	text, err := m.Text(ctx, p.account)
	if err != nil {
		return err
	}
	return p.queue.Send(ctx, text, 0)
}
