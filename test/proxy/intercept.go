package proxy

import (
	"slices"
	"sync"
)

// Hook decides the fate of a call. forward carries the call out and returns its
// reply. A hook may block before or after calling it, return a reply of its own
// (see [Call.Fail]), or return nil to drop the connection.
//
// Hooks run concurrently, one goroutine for each call in flight.
type Hook func(c *Call, forward func() *Reply) *Reply

// Intercept shows every later call to hook, until remove is called. Of several
// hooks, the first added sees a call first.
func (p *Proxy) Intercept(hook Hook) (remove func()) {
	h := &p.hooks
	h.mu.Lock()
	defer h.mu.Unlock()
	h.list = append(slices.Clip(h.list), &hook)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.list = slices.DeleteFunc(slices.Clone(h.list), func(other *Hook) bool { return other == &hook })
	}
}

type hooks struct {
	mu   sync.Mutex
	list []*Hook // replaced, never changed: calls in flight still read it
}

func (h *hooks) run(c *Call, forward func() *Reply) *Reply {
	h.mu.Lock()
	list := h.list
	h.mu.Unlock()
	for _, hook := range slices.Backward(list) {
		next := forward
		forward = func() *Reply { return (*hook)(c, next) }
	}
	return forward()
}
