package cli

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/stokerhq/stoker/internal/control"
	"github.com/stokerhq/stoker/internal/jobfile"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/sleep"
	"github.com/stokerhq/stoker/internal/status"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// watchWorkers is for a command that waits on a queue. Until stop is called, it
// notes once that no worker seems to run, if so, and once that a pause is in force.
func (a *app) watchWorkers(ctx context.Context, account *storage.Account, queue string) (stop func()) {
	const interval = 2 * time.Second
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		toldOfPause := false
		for sleep.For(ctx, interval) == nil {
			if a.noteIfNoWorker(ctx, account, queue, "Still waiting.") {
				return
			}
			if toldOfPause {
				continue
			}
			pauses, _ := control.New(account).Pauses(ctx) // The wait itself reports trouble with storage.
			for _, p := range pauses {
				a.Notef("Jobs of %s are paused until `stoker resume`. Still waiting.", p)
				toldOfPause = true
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

// noteIfNoWorker watches the message at the front of a queue for several of an
// idle worker's polls. If nothing touches it, it says so, and reports true.
func (a *app) noteIfNoWorker(ctx context.Context, account *storage.Account, queue, consequence string) bool {
	const (
		samples  = 4
		interval = 500 * time.Millisecond
	)
	watched := messaging.Open(account, queue)
	first, err := status.Look(ctx, watched)
	if err != nil {
		return false
	}
	for range samples {
		if sleep.For(ctx, interval) != nil {
			return false
		}
		next, err := status.Look(ctx, watched)
		if err != nil || !status.Untouched(first, next) {
			return false
		}
	}
	a.Notef("No worker seems to be running: nothing is taking messages from %s. Start one with `stoker run`. %s", queue, consequence)
	return true
}

// await waits for jobs that were sent to a queue, and passes their outcomes to ended. A timeout of zero means no limit.
func (a *app) await(ctx context.Context, account *storage.Account, queue string, timeout time.Duration, sent []jobfile.Job, ended func([]jobfile.Outcome) error) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up waiting after %s", timeout))
		defer cancel()
	}
	stopWatching := a.watchWorkers(ctx, account, queue)
	defer stopWatching()
	err := jobfile.Await(ctx, account, sent, ended)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w; what was sent stays in %s until a worker has done it, and `stoker status` says why it waits", context.Cause(ctx), queue)
	}
	return err
}

// sendFlags are for the commands that send one job and wait for it.
type sendFlags struct {
	destinationFlag
	Timeout time.Duration `default:"30s" help:"Stop waiting for a worker after this long; 0 is never."`
}

// validated is a job's data that can say what is wrong with it.
type validated interface {
	jobs.Args
	wire.Validator
}

// send checks a job before it opens the account, and then sends it and waits for its outcome.
func (f sendFlags) send(ctx context.Context, a *app, args validated, options ...jobs.Option) (jobs.Result, error) {
	if err := args.Validate(); err != nil {
		return jobs.Result{}, usage(err)
	}
	account, err := a.account()
	if err != nil {
		return jobs.Result{}, err
	}
	return a.do(ctx, account, f.destination(), f.Timeout, args, options...)
}

// do sends one job and waits for its outcome.
func (a *app) do(ctx context.Context, account *storage.Account, queue string, timeout time.Duration, args jobs.Args, options ...jobs.Option) (result jobs.Result, err error) {
	producer := jobs.NewProducer(account, queue)
	body, receipt, err := producer.Encode(ctx, args, append(options, jobs.WithReply())...)
	if err != nil {
		return result, usage(err)
	}
	if err := a.needing(ctx, account, storage.Queues(queue), func() error { return producer.Post(ctx, body) }); err != nil {
		return result, err
	}
	err = a.await(ctx, account, queue, timeout, []jobfile.Job{{Receipt: receipt}}, func(outcomes []jobfile.Outcome) error {
		result = outcomes[0].Result
		return nil
	})
	if err == nil && (result.Outcome == jobs.Refused || result.Outcome == jobs.Dead) {
		err = fmt.Errorf("%s: %s (%s): %s", args.Kind(), result.Outcome, result.Code, result.Error)
	}
	return result, err
}
