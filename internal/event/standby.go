package event

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// standbyDelay is longer than a step of a repair usually takes. Jobs that run early do no harm.
const standbyDelay = 10 * time.Second

// WithStandby runs repair, which makes changes and announces them.
//
// A repair finds its work by looking, so after a crash it would not find again
// what it had changed but not yet announced. standby are therefore ordinary jobs
// that make and announce the same changes. They wait hidden in the bulk queue,
// and run only if repair does not succeed in time.
func WithStandby(ctx context.Context, account *storage.Account, standby []jobs.Args, repair func() error) error {
	bulkQueue := ScopeOf(ctx).BulkQueue
	if bulkQueue == "" || len(standby) == 0 {
		return repair()
	}
	return WithStandbyIn(ctx, account, bulkQueue, standby, repair)
}

// WithStandbyIn runs change while the standby jobs wait hidden in a queue, and
// takes them back if it succeeds.
func WithStandbyIn(ctx context.Context, account *storage.Account, queueName string, standby []jobs.Args, change func() error) error {
	bodies := make([][]byte, len(standby))
	for i, args := range standby {
		data, err := json.Marshal(args, wire.Lenient())
		if err != nil {
			return err
		}
		envelope := wire.Envelope{Type: args.Kind(), Data: data}
		bodies[i], err = envelope.Encode()
		if err != nil {
			return err
		}
	}
	message := wire.Message{Jobs: wire.Pack(bodies)}
	text, err := message.Text(ctx, account)
	if err != nil {
		return err
	}
	queue := messaging.Open(account, queueName)
	sent, err := queue.SendHidden(ctx, text, standbyDelay)
	if err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	_ = queue.Delete(ctx, sent) // If it stays, its jobs only repeat the events.
	return nil
}
