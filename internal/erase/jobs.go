package erase

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/erasure"
	"github.com/stokerhq/stoker/internal/stores"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

// These steps are for the stores that hold whole jobs. They judge each job as a worker does.

// judge decides about the text of one stored job, which may be anything.
func (r *run) judge(body []byte, tenant string) erasure.Verdict {
	envelope := &wire.Envelope{Body: body}
	pack, err := wire.Unpack(body)
	if err == nil && len(pack) == 1 && len(pack[0].Body) == len(bytes.TrimSpace(body)) {
		envelope = pack[0]
	}
	return r.marks.Judge(erasure.Job{Envelope: envelope, Tenant: tenant, Broken: true})
}

// eachErasedLetter visits the dead letters of one partition that hold something which is erased.
func (r *run) eachErasedLetter(ctx context.Context, partition string, visit func(*dead.Letter, erasure.Verdict) error) error {
	store := dead.New(r.Account)
	for letter, err := range store.List(ctx, dead.Filter{Tenant: partition}) {
		if err != nil {
			return err
		}
		err := store.Load(ctx, letter)
		if errors.Is(err, storage.ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		verdict := r.judge([]byte(letter.Body), letter.Tenant)
		if !verdict.Drop && verdict.Rest == nil {
			continue
		}
		if err := visit(letter, verdict); err != nil {
			return err
		}
	}
	return nil
}

// eraseLetters leaves the bodies that are in blobs to [run.eraseBodies].
func (r *run) eraseLetters(ctx context.Context, partition string) error {
	store := dead.New(r.Account)
	return r.eachErasedLetter(ctx, partition, func(letter *dead.Letter, verdict erasure.Verdict) error {
		return r.change(1, func() error {
			if verdict.Rest != nil {
				rest := *letter
				rest.Body = string(verdict.Rest)
				if err := store.Put(ctx, &rest); err != nil {
					return err
				}
			}
			return store.EraseRow(ctx, letter)
		})
	})
}

// eraseWaiting goes through the waiting jobs of a tenant.
func (r *run) eraseWaiting(ctx context.Context, tenant string) error {
	store := waiting.New(r.Account)
	for job, err := range store.List(ctx, tenant) {
		if err != nil {
			return err
		}
		err := store.Load(ctx, job)
		if errors.Is(err, storage.ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		verdict := r.judge(job.Body, tenant)
		if !verdict.Drop && verdict.Rest == nil {
			continue
		}
		err = r.change(1, func() error {
			if verdict.Rest != nil {
				rest := *job
				rest.Body = verdict.Rest
				if err := store.Put(ctx, &rest); err != nil {
					return err
				}
			}
			return store.Remove(ctx, job)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eraseBodies judges the blobs that hold jobs which are too large for their rows.
// It does not go by the rows, so it also finds a body whose row has gone or was never written.
func (r *run) eraseBodies(ctx context.Context, container, prefix, tenant string) error {
	bodies := blobstore.Open(r.Account, container)
	for blob, err := range bodies.List(ctx, blobstore.Listing{Prefix: prefix}) {
		if err != nil {
			return err
		}
		_, body, err := bodies.Read(ctx, blob.Name, max(blob.Size, wire.MaxPayload))
		if errors.Is(err, storage.ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		verdict := r.judge(body, tenant)
		if !verdict.Drop && verdict.Rest == nil {
			continue
		}
		if err := r.deleteBlobs(ctx, container, blob.Name); err != nil {
			return err
		}
	}
	return nil
}

// eraseLettersWithoutTenant is for unreadable messages, and for jobs whose tenant could not be read.
func eraseLettersWithoutTenant(ctx context.Context, r *run, s stores.Store) error {
	if err := r.eraseLetters(ctx, s.Partition); err != nil {
		return err
	}
	return r.eraseBodies(ctx, dead.Container, dead.BlobPrefix(s.Partition), "")
}

// erasePayloads reads every payload, since their names do not say whose jobs they
// hold. None is deleted: a message may still name it, and other jobs may share it.
func erasePayloads(ctx context.Context, r *run, s stores.Store) error {
	for blob, err := range blobstore.Open(r.Account, s.Resource.Name).List(ctx, blobstore.Listing{}) {
		if err != nil {
			return err
		}
		if blob.Size == 0 {
			continue
		}
		// One over the limit can never run, but may still hold the data.
		err := r.editBlob(ctx, s.Resource.Name, blob.Name, max(blob.Size, wire.MaxPayload), func(blob *blobstore.Blob, text []byte) ([]byte, error) {
			return r.withoutErasedJobs(text, blob.Modified), nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// withoutErasedJobs returns a payload with a placeholder for each erased job, or nil if it has none.
func (r *run) withoutErasedJobs(text []byte, written time.Time) []byte {
	pack, err := wire.Unpack(wire.Trim(text))
	if err != nil {
		pack = []*wire.Envelope{{Body: text, Err: err}}
	}
	bodies := make([][]byte, len(pack))
	changed := false
	for i, e := range pack {
		bodies[i] = e.Body
		if e.Type == erasure.PlaceholderType {
			continue
		}
		verdict := r.marks.Judge(erasure.Job{Envelope: e, Queued: written, Broken: e.Err != nil || e.Data.Kind() != '{'})
		switch {
		case verdict.Drop:
			bodies[i] = []byte(erasure.Placeholder)
			changed = true
		case verdict.Rest != nil:
			bodies[i] = verdict.Rest
			changed = true
		}
	}
	if !changed {
		return nil
	}
	return wire.Pack(bodies)
}
