package proxy

import (
	"sync"
	"sync/atomic"
)

// Hold stops one call until it is released, or the proxy closes.
type Hold struct {
	call     atomic.Pointer[Call]
	released chan struct{}
	release  sync.Once
}

// HoldBefore stops the next call that matches before it takes effect. Once
// released it does, even if its sender has died meanwhile.
func (p *Proxy) HoldBefore(match func(*Call) bool) *Hold {
	return p.hold(match, func(forward func() *Reply, wait func()) *Reply {
		wait()
		return forward()
	})
}

// HoldAfter lets the next call that matches take effect, and stops its reply.
func (p *Proxy) HoldAfter(match func(*Call) bool) *Hold {
	return p.hold(match, func(forward func() *Reply, wait func()) *Reply {
		defer wait()
		return forward()
	})
}

func (p *Proxy) hold(match func(*Call) bool, around func(forward func() *Reply, wait func()) *Reply) *Hold {
	h := &Hold{released: make(chan struct{})}
	var taken atomic.Bool
	p.Intercept(func(c *Call, forward func() *Reply) *Reply {
		if taken.Load() || !match(c) || taken.Swap(true) {
			return forward()
		}
		return around(forward, func() {
			h.call.Store(c)
			select {
			case <-h.released:
			case <-c.ctx.Done():
			}
		})
	})
	return h
}

// Reached reports whether a call has come to the hold.
func (h *Hold) Reached() bool { return h.Call() != nil }

// Call returns the call that came to the hold, or nil if none has.
func (h *Hold) Call() *Call { return h.call.Load() }

// Release lets the call go on. It may be called early, and more than once.
func (h *Hold) Release() { h.release.Do(func() { close(h.released) }) }
