// Package media runs the media.* jobs and blob events, and has the functions
// with which a Go program uploads and lists media.
package media

import (
	"context"
	"slices"

	"github.com/stokerhq/stoker/handlers/internal/library"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker"
	"github.com/stokerhq/stoker/worker/control"
)

// Schema is what media needs.
func Schema() storage.Schema {
	public := storage.Schema{{Kind: storage.BlobKind, Name: jobs.MediaContainer, Public: true}}
	return slices.Concat(storage.Tables(library.IndexTable, control.LedgerTable), public, storage.Containers(library.TrashContainer))
}

// Register has w run blob events, media.index, media.ref, media.update and media.delete.
func Register(w *worker.Worker) {
	w.Need(Schema())
	w.HandleBatch(NewStore(w.Config().Account).Handle, append(jobs.EventTypes(),
		jobs.TypeOf[jobs.MediaIndex](), jobs.TypeOf[jobs.MediaRef](), jobs.TypeOf[jobs.MediaUpdate](), jobs.TypeOf[jobs.MediaDelete]())...)
}

// Handle is the [worker.BatchFunc] of the jobs that [Register] names.
func (s *Store) Handle(ctx context.Context, all []worker.Job) ([]worker.Outcome, error) {
	b := &batch{account: s.account, jobs: all, outcomes: make([]worker.Outcome, len(all))}
	b.library = library.Open(s.account, jobs.LaneOf(all[0].Args).Tenant)
	// Deletes go last, so that they see every use that came with them.
	for _, step := range []func(context.Context) error{b.index, b.count, b.describe, b.delete} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return b.outcomes, nil
}

// batch is one tenant's jobs.
type batch struct {
	account  *storage.Account
	library  *library.Session
	jobs     []worker.Job
	outcomes []worker.Outcome
}

// pathJob is a job about one blob.
type pathJob[T any] struct {
	worker.Job
	args       T
	path, hash string
	outcome    *worker.Outcome
}

// pick returns the batch's jobs of one type, and their blobs' hashes.
func pick[T any](b *batch, path func(T) string) (picked []pathJob[T], hashes []string) {
	for i, job := range b.jobs {
		if args, ok := job.Args.(T); ok {
			name := library.BlobName(path(args))
			hash := storage.Digest(name)
			picked, hashes = append(picked, pathJob[T]{job, args, name, hash, &b.outcomes[i]}), append(hashes, hash)
		}
	}
	return picked, hashes
}

// index looks at the blobs that events and media.index point to. A rename may
// point into another tenant's folder, which is harmless: a hint changes no blob.
func (b *batch) index(ctx context.Context) error {
	type group struct {
		tenant string
		hint   library.Hint
	}
	groups := map[group][]string{}
	for i, job := range b.jobs {
		switch args := job.Args.(type) {
		case jobs.MediaIndex:
			g := group{args.Tenant, library.New}
			groups[g] = append(groups[g], library.BlobName(args.Path))
		case jobs.BlobEvent:
			b.outcomes[i].Ignored = len(args.Media) == 0
			for _, m := range args.Media {
				g := group{m.Tenant, library.Deleted}
				if args.Type == jobs.BlobCreated {
					g.hint = library.New
				}
				groups[g] = append(groups[g], library.BlobName(m.Path))
			}
		}
	}
	for g, paths := range groups {
		if err := library.Open(b.account, g.tenant).Refresh(ctx, g.hint, paths...); err != nil {
			return err
		}
	}
	return nil
}
