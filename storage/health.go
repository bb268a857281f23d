package storage

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

const failuresInOutage = 3

// health tells a resource that is failing from one that drops a call now and then.
type health struct {
	mu       sync.Mutex
	failures int // since the last call that was answered
	since    time.Time
	answered time.Time
	last     *Error
	lastAt   time.Time
}

func (h *health) observe(e *Error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if e == nil || !errors.Is(e, ErrUnavailable) {
		h.failures, h.answered = 0, time.Now()
		return
	}
	h.last, h.lastAt = e, time.Now()
	if h.failures++; h.failures == 1 {
		h.since = h.lastAt
	}
}

// unanswered takes a call that hangs for an outage, unless others have been answered since it began.
func (h *health) unanswered(began time.Time, e *Error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failures == 0 {
		h.since = began
	}
	if h.answered.Before(began) {
		h.failures, h.last, h.lastAt = h.failures+failuresInOutage, e, time.Now()
	}
}

func (h *health) failure() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	grace := time.Second
	if h.failures > 0 && h.last.throttled() {
		grace = 5 * time.Second // one busy partition is not an outage
	}
	if h.failures < failuresInOutage || h.lastAt.Sub(h.since) < grace {
		return nil
	}
	return h.last
}

func (a *Account) used() []*resource {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.resources))
}

// Health returns an error while every recent call to some table, queue or
// container has failed for a reason that is [ErrUnavailable].
func (a *Account) Health() error {
	for _, r := range a.used() {
		if err := r.health.failure(); err != nil {
			return err
		}
	}
	return nil
}

// Probe makes a cheap call to each failing resource, so that [Account.Health]
// notices a recovery although the caller has stopped its work.
func (a *Account) Probe(ctx context.Context) {
	for _, r := range a.used() {
		if r.health.failure() != nil {
			_ = a.Check(ctx, r.Resource) // the result is in the health
		}
	}
}

// LastError returns the latest failure that was [ErrUnavailable], even if a
// retry mended it, and when it happened. It is nil if there was none.
func (a *Account) LastError() (time.Time, error) {
	var at time.Time
	var last error
	for _, r := range a.used() {
		r.health.mu.Lock()
		if r.health.lastAt.After(at) {
			at, last = r.health.lastAt, r.health.last
		}
		r.health.mu.Unlock()
	}
	return at, last
}

// forget clears the record of a resource that was missing and has been made.
func (h *health) forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failures, h.last, h.lastAt = 0, nil, time.Time{}
}
