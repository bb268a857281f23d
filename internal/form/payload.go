package form

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// selection picks out the submissions that are being erased.
type selection struct {
	keys []string

	// A job that came without an id was given one from its message, which its
	// payload does not name. So no key finds it there, and one of these must.
	traces []trace
}

// trace is a submission's position in a payload, and the digest of its data. The digest
// alone would not do: someone else may have sent the same data, in a job that has yet to run.
type trace struct {
	payload string
	place   int
	digest  string
}

// anyPayload is the payload of a submission that had no id and was not a link.
// Such a job is invalid, so a trace without a payload's name finds none that could be stored.
const anyPayload = ""

// addTraces notes a submission that came in each of the payloads.
func (s *selection) addTraces(place int, digest string, payloads ...string) {
	for _, payload := range payloads {
		s.traces = append(s.traces, trace{payload, place, digest})
	}
}

// payloadsOf returns the payloads that may hold these submissions. A row usually names them.
func (f form) payloadsOf(ctx context.Context, rows []*storage.Row) ([]string, error) {
	var names []string
	var unnamed []time.Time // for each other row, the earliest that its payload can have been written
	for _, row := range rows {
		stamp, stamped := stampOf(row)
		names = append(names, stamp.Payloads...)
		switch {
		case time.Since(row.Timestamp) > wire.Retention: // Its first payload is due to be pruned.
		case stamp.Requeued:
			unnamed = append(unnamed, time.Time{})
		case !stamped: // It is from the first release.
			unnamed = append(unnamed, submittedAt(row).Add(-ledger.ClockMargin))
		}
	}
	if len(unnamed) == 0 {
		return names, nil
	}
	others, err := f.payloadsSince(ctx, slices.MinFunc(unnamed, time.Time.Compare))
	return append(names, others...), err
}

// payloadsSince returns all the payloads that were written after a time.
func (f form) payloadsSince(ctx context.Context, since time.Time) ([]string, error) {
	var names []string
	for blob, err := range blobstore.Open(f.account, wire.PayloadContainer).List(ctx, blobstore.Listing{}) {
		if err != nil {
			return nil, err
		}
		if blob.Modified.After(since) && blob.Size > 0 && blob.Size <= wire.MaxPayload {
			names = append(names, blob.Name)
		}
	}
	return names, nil
}

// clearPayloads takes the fields of the selected submissions out of the payloads.
//
// A payload is not deleted, because a message may still name it, and other jobs
// may share it. Every job keeps its place, by which its message knows it.
func (f form) clearPayloads(ctx context.Context, names []string, erased selection) error {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		err := storage.ErrConflict
		for errors.Is(err, storage.ErrConflict) {
			err = f.clearPayload(ctx, name, erased)
		}
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (f form) clearPayload(ctx context.Context, name string, erased selection) error {
	if err := f.clearing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.clearing.Release(1)

	message := wire.Message{Note: wire.Note{Payload: name}}
	blob, err := message.Load(ctx, f.account)
	if err != nil {
		return err
	}
	cleared, changed := f.packWithoutFields(name, message.Jobs, erased)
	if !changed {
		return nil
	}
	upload := blobstore.Upload{ContentType: "application/json", If: blobstore.If{Match: blob.ETag}}
	return blobstore.Open(f.account, wire.PayloadContainer).Write(ctx, name, cleared, upload)
}

// packWithoutFields returns the text of a payload in which the selected submissions have no fields.
func (f form) packWithoutFields(payload string, text []byte, erased selection) (cleared []byte, changed bool) {
	pack, _ := wire.Unpack(text) // No submission came from a payload that is unreadable.
	bodies := make([][]byte, len(pack))
	for place, job := range pack {
		traced := func(link *wire.Envelope) bool {
			digest := link.Digest()
			return slices.ContainsFunc(erased.traces, func(t trace) bool {
				if t.payload == anyPayload {
					return t.digest == digest && t.place == place && link == job
				}
				// A large job that has waited comes back in a payload of its own.
				return t.digest == digest && t.payload == payload && (t.place == place || len(pack) == 1)
			})
		}
		bodies[place] = f.withoutFields(job, func(link *wire.Envelope) bool {
			return f.hasKey(link, erased.keys) || job.ID == "" && traced(link)
		})
		changed = changed || !bytes.Equal(bodies[place], job.Body)
	}
	return wire.Pack(bodies), changed
}

// withoutFields returns the text of a job and its chain, in which the erased submissions have no fields.
func (f form) withoutFields(job *wire.Envelope, erased func(link *wire.Envelope) bool) []byte {
	body := job.Body
	for _, link := range job.Chain() {
		if f.submits(link) && erased(link) {
			empty, _ := json.Marshal(jobs.Submit{Tenant: f.tenant, Form: f.name}) // plain fields
			body = bytes.ReplaceAll(body, link.Data, empty)
		}
	}
	return body
}

// hasKey reports whether a submission's RowKey is one of the keys.
func (f form) hasKey(job *wire.Envelope, keys []string) bool {
	return slices.Contains(keys, RowKey(f.tenant, job.ID))
}

// submits reports whether a job is one of this form's submissions.
func (f form) submits(e *wire.Envelope) bool {
	if e.Type != (jobs.Submit{}).Kind() {
		return false
	}
	var target struct {
		Tenant string `json:"tenant"`
		Form   string `json:"form"`
	}
	err := json.Unmarshal(e.Data, &target, wire.Lenient())
	return err == nil && target.Tenant == f.tenant && target.Form == f.name
}
