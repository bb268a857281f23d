// Package batcher lets concurrent callers share calls.
package batcher

import (
	"context"
	"slices"
	"sync"
)

// Batcher has no timer: a lone item leaves at once, and under load items gather
// for as long as a call takes. It is safe for concurrent use, and needs no closing.
type Batcher[T any] struct {
	// Send gets no context, because no one caller may cancel a shared call.
	Send func([]T) error

	// A batch with room to spare leaves while fewer than EagerCalls are under
	// way. A full one leaves while fewer than MaxCalls are.
	EagerCalls, MaxCalls int

	MaxItems, MaxBytes int

	mu      sync.Mutex
	waiting []*Ticket[T]
	calls   int
}

// Ticket is one caller's items, which always share a batch.
type Ticket[T any] struct {
	items []T
	bytes int
	done  chan struct{}
	err   error // set before done is closed
}

// NewTicket returns a ticket for items that take so many bytes. One that is over
// the limits of a batch gets a call of its own.
func NewTicket[T any](bytes int, items ...T) *Ticket[T] {
	return &Ticket[T]{items: items, bytes: bytes, done: make(chan struct{})}
}

// Done is closed once the call that took the items has returned.
func (t *Ticket[T]) Done() <-chan struct{} { return t.done }

// Wait returns the error of the call that took the items. If ctx ends first, they are still on their way.
func (t *Ticket[T]) Wait(ctx context.Context) error {
	select {
	case <-t.done:
		return t.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Add puts tickets in line, and does not wait.
func (b *Batcher[T]) Add(tickets ...*Ticket[T]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, tickets...)
	b.startCalls()
}

// Withdraw takes a ticket back, and reports false if it has left already.
func (b *Batcher[T]) Withdraw(t *Ticket[T]) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.waiting, t)
	if i < 0 {
		return false
	}
	b.waiting = slices.Delete(b.waiting, i, i+1)
	return true
}

func (b *Batcher[T]) startCalls() {
	for len(b.waiting) > 0 && b.calls < b.MaxCalls {
		n := b.fitting()
		if n == len(b.waiting) && b.calls >= b.EagerCalls {
			return
		}
		batch := slices.Clone(b.waiting[:n])
		b.waiting = slices.Delete(b.waiting, 0, n)
		b.calls++
		go b.call(batch)
	}
}

// fitting returns how many of the waiting tickets make the next batch.
func (b *Batcher[T]) fitting() int {
	var items, bytes int
	for i, t := range b.waiting {
		items += len(t.items)
		bytes += t.bytes
		if i > 0 && (items > b.MaxItems || bytes > b.MaxBytes) {
			return i
		}
	}
	return len(b.waiting)
}

func (b *Batcher[T]) call(batch []*Ticket[T]) {
	var items []T
	for _, t := range batch {
		items = append(items, t.items...)
	}
	err := b.Send(items)
	for _, t := range batch {
		t.err = err
		close(t.done)
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls--
	b.startCalls()
}
