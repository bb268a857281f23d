package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/go-json-experiment/json"
)

type (
	key    struct{ partition, row string }
	entity map[string]any
	table  struct{ *aztables.Client }
)

// write encodes a row and makes one call with it.
func write(k key, e entity, call func(body []byte) error) error {
	e["PartitionKey"], e["RowKey"] = k.partition, k.row
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return call(body)
}

func (t table) insert(ctx context.Context, k key, e entity) error {
	return write(k, e, func(body []byte) error {
		_, err := t.AddEntity(ctx, body, nil)
		return err
	})
}

func (t table) upsert(ctx context.Context, k key, e entity, mode aztables.UpdateMode) error {
	return write(k, e, func(body []byte) error {
		_, err := t.UpsertEntity(ctx, body, &aztables.UpsertEntityOptions{UpdateMode: mode})
		return err
	})
}

func (t table) update(ctx context.Context, k key, e entity, mode aztables.UpdateMode, etag azcore.ETag) error {
	return write(k, e, func(body []byte) error {
		_, err := t.UpdateEntity(ctx, body, &aztables.UpdateEntityOptions{UpdateMode: mode, IfMatch: &etag})
		return err
	})
}

func (t table) remove(ctx context.Context, k key) error {
	_, err := t.DeleteEntity(ctx, k.partition, k.row, nil)
	return err
}

// get returns nil for a row that does not exist.
func (t table) get(ctx context.Context, k key) (entity, azcore.ETag, error) {
	reply, err := t.GetEntity(ctx, k.partition, k.row, nil)
	if status(err) == http.StatusNotFound {
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	e, err := decode(reply.Value)
	return e, reply.ETag, err
}

func decode(body []byte) (e entity, err error) {
	err = json.Unmarshal(body, &e)
	for _, name := range []string{"odata.metadata", "odata.etag", "Timestamp", "Timestamp@odata.type"} {
		delete(e, name)
	}
	return e, err
}

// add is the ETag loop. It backs off after a conflict, or most calls would be wasted.
func (t table) add(ctx context.Context, k key, property string, delta int) (int, error) {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		old, etag, err := t.get(ctx, k)
		if err != nil {
			return 0, err
		}
		count, _ := old[property].(float64)
		total := int(count) + delta
		if old == nil {
			err = t.insert(ctx, k, entity{property: total})
		} else {
			err = t.update(ctx, k, entity{property: total}, aztables.UpdateModeMerge, etag)
		}
		if s := status(err); s != http.StatusConflict && s != http.StatusPreconditionFailed {
			return total, err
		}
		time.Sleep(rand.N(pause))
	}
}

func status(err error) int {
	if failure, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return failure.StatusCode
	}
	return 0
}
