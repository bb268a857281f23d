package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/stokerhq/stoker/internal/event"
	"github.com/stokerhq/stoker/internal/sleep"
	"github.com/stokerhq/stoker/storage"
)

// prepareInterval is how often containers are looked for after a start without the blob service.
const prepareInterval = 2 * time.Second

var errBlobsDown = errors.New("the blob service is failing")

// start makes sure of what the worker needs before it takes a job. Most jobs
// need no blob, so it does not wait for a blob service that is down. The
// containers are then seen to in the background.
func (w *Worker) start(ctx context.Context, background *sync.WaitGroup) error {
	if len(w.handlers) == 0 {
		return errors.New("the worker has no handlers")
	}
	if err := event.CheckTypes(w.cfg.Events); err != nil {
		return err
	}
	err := w.prepareUnlessBlobsDown(ctx)
	if errors.Is(err, errBlobsDown) {
		isContainer := func(r storage.Resource) bool { return r.Kind == storage.BlobKind }
		err = w.prepare(ctx, slices.DeleteFunc(w.Schema(), isContainer))
		background.Go(func() { w.prepareEventually(ctx) })
	}
	if err != nil {
		return err
	}
	return w.loadPauses(ctx)
}

// prepare creates or verifies resources, as [Config.VerifySchema] says.
func (w *Worker) prepare(ctx context.Context, schema storage.Schema) error {
	if w.cfg.VerifySchema {
		return w.cfg.Account.Verify(ctx, schema)
	}
	made, err := w.cfg.Account.Create(ctx, schema)
	if err == nil && len(made) > 0 {
		w.log.Info("created what was missing", "resources", made.String())
	}
	return err
}

func (w *Worker) prepareUnlessBlobsDown(ctx context.Context) error {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watcher.Go(func() {
		every(ctx, probeInterval, func(context.Context) {
			for r, err := range w.cfg.Account.Failing() {
				if r.Kind == storage.BlobKind && !errors.Is(err, storage.ErrMissing) {
					cancel(errBlobsDown)
				}
			}
		})
	})
	err := w.prepare(ctx, w.schema)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (w *Worker) prepareEventually(ctx context.Context) {
	for sleep.For(ctx, prepareInterval) == nil {
		if w.prepare(ctx, w.schema) == nil { // what fails is reported as an outage
			return
		}
	}
}
