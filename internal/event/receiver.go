package event

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/stokerhq/stoker/internal/batcher"
	"github.com/stokerhq/stoker/internal/control"
)

const (
	// maxRequests is how many requests one replica has open to one receiver.
	maxRequests = 16

	// longestQueueing is how long events wait in memory for one of those.
	longestQueueing = time.Second
)

// ErrBusy means that a receiver works, but has all the requests that it may have.
var ErrBusy = errors.New("the receiver is busy")

// sink is a kind of receiver.
type sink interface {
	// send hands over one JSON array. id is the same whenever the array holds
	// the same events. The error must hold no secret.
	send(ctx context.Context, id string, array []byte) error
}

// Receiver is a webhook or a queue that events go to.
type Receiver struct {
	// Name stands for the receiver in jobs, logs and metrics. It holds no secret.
	Name string

	// local marks a receiver that is as quick as the queue of deliveries, so that
	// it is worth trying before a delivery is stored.
	local bool

	requests batcher.Batcher[Record]

	mu     sync.Mutex
	health control.Receiver
}

// deliver sends at most one array of events, perhaps together with those of other callers.
func (r *Receiver) deliver(ctx context.Context, records []Record) error {
	t := batcher.NewTicket(sizeOf(records...), records...)
	r.requests.Add(t)
	select {
	case <-t.Done():
	case <-ctx.Done():
	case <-time.After(longestQueueing):
	}
	if !r.requests.Withdraw(t) {
		return t.Wait(ctx)
	}
	// If a receiver hangs, few deliveries get a request. The others must back off all the same.
	if health := r.Health(); health.Failing() {
		return fmt.Errorf("%s: %s", r.Name, health.Error)
	}
	return ErrBusy
}

// Health is what this replica has last seen of the receiver.
func (r *Receiver) Health() control.Receiver {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.health
}

func (r *Receiver) noteRequest(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.health.SucceededAt = time.Now()
		return
	}
	r.health.FailedAt = time.Now()
	r.health.Error = err.Error()
}
