package workload

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

const uploadsAtOnce = 8

type blobName struct{ container, name string }

type blob struct {
	mime string
	data []byte
}

// Load stores the blobs, rows and dead letters that exist before any job runs.
func (w *Workload) Load(ctx context.Context, account *storage.Account) error {
	if err := w.loadBlobs(ctx, account); err != nil {
		return err
	}
	if err := w.loadRows(ctx, account); err != nil {
		return err
	}
	return dead.New(account).Put(ctx, w.letters...)
}

func (w *Workload) loadBlobs(ctx context.Context, account *storage.Account) error {
	names := slices.Collect(maps.Keys(w.blobs))
	var schema storage.Schema
	for _, at := range names {
		schema = append(schema, storage.Containers(at.container)...).Unique()
	}
	if _, err := account.Create(ctx, schema); err != nil {
		return err
	}
	return parallel.Each(ctx, uploadsAtOnce, len(names), func(ctx context.Context, i int) error {
		b := w.blobs[names[i]]
		return blobstore.Open(account, names[i].container).Write(ctx, names[i].name, b.data, blobstore.Upload{ContentType: b.mime})
	})
}

func (w *Workload) loadRows(ctx context.Context, account *storage.Account) error {
	writes := map[place][]storage.Write{}
	for at, fields := range w.rows {
		columns, err := column.Convert(fields, false)
		if err != nil {
			return err
		}
		partition := place{table: at.table, partition: at.partition}
		writes[partition] = append(writes[partition], storage.Insert(at.key, columns.Props))
	}
	for at, rest := range writes {
		slices.SortFunc(rest, func(a, b storage.Write) int { return cmp.Compare(a.Key, b.Key) })
		for len(rest) > 0 {
			n := storage.Fit(rest)
			if _, err := account.Table(at.table).Partition(at.partition).Commit(ctx, rest[:n]...); err != nil {
				return err
			}
			rest = rest[n:]
		}
	}
	return nil
}

// Bodies returns the jobs as JSON, with ascending times from now.
func Bodies(list []wire.Envelope) [][]byte {
	var clock wire.Clock
	bodies := make([][]byte, len(list))
	for i, job := range list {
		clock.Complete(&job)
		bodies[i] = encode(job)
	}
	return bodies
}

// Send queues the jobs in order, in packs of at most perMessage. Large jobs fill a message sooner.
func Send(ctx context.Context, queue *messaging.Queue, list []wire.Envelope, perMessage int) error {
	for rest := Bodies(list); len(rest) > 0; {
		text, n := rest[0], 1
		if perMessage > 1 {
			for size := len(text) + 2; n < min(perMessage, len(rest)) && size+1+len(rest[n]) <= wire.MaxPackBytes; n++ {
				size += 1 + len(rest[n])
			}
			text = slices.Concat([]byte("["), bytes.Join(rest[:n], []byte(",")), []byte("]"))
		}
		if err := queue.Send(ctx, base64.StdEncoding.EncodeToString(text), 0); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}
