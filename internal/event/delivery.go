package event

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
)

// DefaultQueue is the queue of deliveries that goes with [jobs.BulkQueue].
const DefaultQueue = "stoker-deliveries"

// QueueFor names the queue of deliveries of the deployment that has a bulk
// queue. Deployments that share an account may have different receivers, so
// they must not share it.
func QueueFor(bulkQueue string) string {
	const suffix, longestName = "-deliveries", 63
	if bulkQueue == jobs.BulkQueue {
		return DefaultQueue
	}
	prefix := bulkQueue[:min(len(bulkQueue), longestName-len(suffix))]
	return strings.TrimRight(prefix, "-") + suffix
}

// Delivery is the job that takes some of one tenant's events to one receiver.
type Delivery struct {
	Tenant string `json:"tenant,omitempty"`

	// Receiver is a [Receiver.Name], and never a URL. It is empty if the sender
	// does not know the receivers: a worker then makes a delivery for each.
	Receiver string `json:"receiver,omitempty"`

	Events []Record `json:"events" maxItems:"100"`
}

// Kind is part of [jobs.Args].
func (Delivery) Kind() string { return "events.deliver" }

// Validate is part of [wire.Validator].
func (d Delivery) Validate() error {
	if len(d.Events) == 0 {
		return errors.New("a delivery needs events")
	}
	if len(d.Events) > maxArrayEvents || sizeOf(d.Events...) > maxArrayBytes {
		return fmt.Errorf("a delivery holds at most %d events and %d bytes", maxArrayEvents, maxArrayBytes)
	}
	return nil
}

// encode returns the job as it travels. It has no time, so that its dead letter
// can be retried however old it is.
func (d Delivery) encode() ([]byte, error) {
	data, err := json.Marshal(d)
	if err != nil {
		return nil, err
	}
	envelope := wire.Envelope{ID: uuid.NewString(), Type: d.Kind(), Data: data}
	return envelope.Encode()
}

// deliveriesOf divides events among as few deliveries as possible, which name no receiver yet.
func deliveriesOf(events []Event) ([]Delivery, error) {
	var deliveries []Delivery
	last := map[string]int{}  // the place of each tenant's latest delivery
	bytes := map[string]int{} // and its size
	now := time.Now()
	for _, e := range events {
		record, err := e.record(now)
		if err != nil {
			return nil, err
		}
		i, begun := last[e.Tenant]
		if !begun || len(deliveries[i].Events) == maxArrayEvents || bytes[e.Tenant]+sizeOf(record) > maxArrayBytes {
			i = len(deliveries)
			deliveries = append(deliveries, Delivery{Tenant: e.Tenant})
			last[e.Tenant] = i
			bytes[e.Tenant] = 0
		}
		deliveries[i].Events = append(deliveries[i].Events, record)
		bytes[e.Tenant] += sizeOf(record)
	}
	return deliveries, nil
}
