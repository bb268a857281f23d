package form

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// A submission that has not reached the table may be a dead letter, or may be
// waiting. Erasing removes such a job. If other jobs follow it in a chain, the
// job stays for their sake, and loses only its fields.

// heldJob is a submission that is a dead letter, or is waiting.
type heldJob struct {
	key string

	// trace is set if the job came without an id, which makes it a dead letter.
	trace *trace

	// rest is the text that must be kept, or nil if the job goes whole.
	rest []byte

	erase func() error
}

// eraseUnstored erases the copies that no row points to. Of all the keys that
// are being erased, unstored are those that had no row.
//
// The payloads go first, because only a held job's trace can find it in one if it came without an id.
func (f form) eraseUnstored(ctx context.Context, all, unstored []string) error {
	letters, err := f.findLetters(ctx, all)
	if err != nil {
		return err
	}
	waiting, err := f.findWaiting(ctx, unstored)
	if err != nil {
		return err
	}
	held := slices.Concat(letters, waiting)
	erased := selection{keys: slices.Clone(unstored)}
	for _, job := range held {
		erased.keys = append(erased.keys, job.key)
		if job.trace != nil {
			erased.traces = append(erased.traces, *job.trace)
		}
	}
	if len(erased.keys) == 0 {
		return nil
	}
	payloads, err := f.payloadsSince(ctx, time.Time{})
	if err != nil {
		return err
	}
	if err := f.clearPayloads(ctx, payloads, erased); err != nil {
		return err
	}
	for _, job := range held {
		if err := job.erase(); err != nil {
			return err
		}
	}
	return nil
}

// readHeld reads the text of a held job. It reports false if the job is not a
// submission of this form, or if it has lost its fields already.
func (f form) readHeld(id string, place int, body []byte, keys []string) (heldJob, bool) {
	pack, _ := wire.Unpack(body) // What is unreadable is no submission.
	if len(pack) != 1 || !f.submits(pack[0]) {
		return heldJob{}, false
	}
	job := pack[0]
	held := heldJob{key: RowKey(f.tenant, id)}
	if job.ID == "" {
		held.trace = &trace{anyPayload, place, job.Digest()}
	}
	job.ID = id // The body lacks an id that the worker gave it.
	if job.Then != nil {
		held.rest = f.withoutFields(job, func(link *wire.Envelope) bool { return f.hasKey(link, keys) })
	}
	return held, !bytes.Equal(held.rest, body)
}

// findLetters finds the dead letters of the submissions with these keys.
func (f form) findLetters(ctx context.Context, keys []string) (found []heldJob, err error) {
	store := dead.New(f.account)
	for letter, err := range store.List(ctx, dead.Filter{Tenant: f.tenant, Type: jobs.Submit{}.Kind()}) {
		if err != nil {
			return nil, err
		}
		if !slices.Contains(keys, RowKey(f.tenant, letter.ID)) {
			continue
		}
		err := store.Load(ctx, letter)
		if errors.Is(err, storage.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		held, ok := f.readHeld(letter.ID, letter.Version.Place, []byte(letter.Body), keys)
		if !ok {
			continue
		}
		letter.Body = string(held.rest)
		held.erase = func() error {
			discard := dead.Request{Action: dead.Discard, Letters: []dead.Ref{letter.Ref()}}
			if held.rest != nil {
				if err := store.Put(ctx, letter); err != nil {
					return err
				}
			}
			_, err := store.Apply(ctx, discard)
			return err
		}
		found = append(found, held)
	}
	return found, nil
}

// findWaiting finds the waiting jobs of the submissions with these keys.
func (f form) findWaiting(ctx context.Context, keys []string) (found []heldJob, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	store := waiting.New(f.account)
	for job, err := range store.List(ctx, f.tenant) {
		if err != nil {
			return nil, err
		}
		if job.Type != (jobs.Submit{}).Kind() || !slices.Contains(keys, RowKey(f.tenant, job.ID)) {
			continue
		}
		err := store.Load(ctx, job)
		if errors.Is(err, storage.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		held, ok := f.readHeld(job.ID, job.Place, job.Body, keys)
		if !ok {
			continue
		}
		job.Body = nil // so that only one whole body is in memory at a time
		held.erase = func() error {
			if held.rest != nil {
				kept := *job
				kept.Body = held.rest
				if err := store.Put(ctx, &kept); err != nil {
					return err
				}
			}
			return store.Remove(ctx, job)
		}
		found = append(found, held)
	}
	return found, nil
}
