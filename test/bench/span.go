package main

import (
	"maps"
	"sync"
	"time"

	"github.com/stokerhq/stoker/test/proxy"
)

// span times a contestant as the proxy sees it: from the arrival of the first
// call that opens it, to the reply to the last that closes it.
type span struct {
	proxy         *proxy.Proxy
	opens, closes func(*proxy.Call) bool

	mu          sync.Mutex
	start, end  time.Time
	first, last proxy.Stats
}

func anyCall(*proxy.Call) bool { return true }

func is(op proxy.Operation) func(*proxy.Call) bool {
	return func(c *proxy.Call) bool { return c.Operation == op }
}

func watch(p *proxy.Proxy, opens, closes func(*proxy.Call) bool) *span {
	s := &span{proxy: p, opens: opens, closes: closes}
	p.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		s.arrived(c)
		defer s.answered(c)
		return forward()
	})
	return s
}

func (s *span) arrived(c *proxy.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.start.IsZero() && s.opens(c) {
		s.start, s.first = time.Now(), s.proxy.Stats()
		// The proxy has counted this call already.
		s.first.Calls--
		s.first.ByOperation[c.Operation]--
	}
}

func (s *span) answered(c *proxy.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.start.IsZero() && s.closes(c) {
		s.end, s.last = time.Now(), s.proxy.Stats()
	}
}

// measured returns the span's length, which is zero if it never closed, and what happened in it.
func (s *span) measured() (time.Duration, proxy.Stats) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.end.IsZero() {
		return 0, proxy.Stats{}
	}
	return s.end.Sub(s.start), proxy.Stats{
		Calls:         s.last.Calls - s.first.Calls,
		Throttled:     s.last.Throttled - s.first.Throttled,
		BlobBytesRead: s.last.BlobBytesRead - s.first.BlobBytesRead,
		ByOperation:   growth(s.first.ByOperation, s.last.ByOperation),
		RowsTouched:   growth(s.first.RowsTouched, s.last.RowsTouched),
		RowsWritten:   growth(s.first.RowsWritten, s.last.RowsWritten),
	}
}

func growth[K comparable](before, after map[K]int) map[K]int {
	grown := maps.Clone(after)
	for key, n := range before {
		if grown[key] -= n; grown[key] == 0 {
			delete(grown, key)
		}
	}
	return grown
}

func total(counts map[string]int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}
