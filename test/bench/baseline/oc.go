package main

import (
	"context"
	"fmt"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"
)

// backfillsAtOnce is what OpenComponents itself uses.
const backfillsAtOnce = 10

type publication struct {
	PublishDate  int64 `json:"publishDate"`
	TemplateSize int   `json:"templateSize"`
}

func (p publication) row(status string) entity {
	now := time.Now().UnixMilli()
	return doubles(entity{"status": status, "templateSize": p.TemplateSize, "publishDate": p.PublishDate, "createdAt": now, "updatedAt": now})
}

// doubles annotates a row's times, which are milliseconds and do not fit the default Int32.
func doubles(row entity) entity {
	for _, name := range []string{"publishDate", "createdAt", "updatedAt"} {
		if row[name] != nil {
			row[name+"@odata.type"] = "Edm.Double"
		}
	}
	return row
}

func (a *account) reserve(ctx context.Context, version key, p publication, token string) error {
	row := p.row("publishing")
	row["publishToken"] = token
	return a.components.insert(ctx, version, row)
}

func (a *account) commit(ctx context.Context, version key, token string) error {
	row, etag, err := a.components.get(ctx, version)
	for err == nil && row == nil { // the reserve is still in flight
		time.Sleep(poll)
		row, etag, err = a.components.get(ctx, version)
	}
	if err != nil {
		return err
	}
	if row["publishToken"] != token {
		return fmt.Errorf("%v is another publisher's", version)
	}
	delete(row, "publishToken")
	row["status"], row["updatedAt"] = "committed", time.Now().UnixMilli()
	if err := a.components.update(ctx, version, doubles(row), aztables.UpdateModeReplace, etag); err != nil {
		return err
	}
	return a.moveCursor(ctx)
}

func (a *account) abort(ctx context.Context, version key, token string) error {
	row, _, err := a.components.get(ctx, version)
	if err != nil || row["publishToken"] != token {
		return err
	}
	return a.components.remove(ctx, version)
}

func (a *account) addVersion(ctx context.Context, version key, p publication) error {
	if err := a.components.insert(ctx, version, p.row("committed")); err != nil {
		return err
	}
	return a.moveCursor(ctx)
}

func (a *account) moveCursor(ctx context.Context) error {
	cursor := doubles(entity{"status": "cursor", "updatedAt": time.Now().UnixMilli()})
	return a.components.upsert(ctx, key{"oc.metadata", "cursor"}, cursor, aztables.UpdateModeReplace)
}

func (a *account) backfill(ctx context.Context) error {
	blob, err := a.blobs.DownloadStream(ctx, "oc-private", "components/components-details.json", nil)
	if err != nil {
		return err
	}
	defer blob.Body.Close()
	var details struct {
		Components map[string]map[string]publication `json:"components"`
	}
	if err := json.UnmarshalRead(blob.Body, &details); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(backfillsAtOnce)
	for name, versions := range details.Components {
		for version, p := range versions {
			group.Go(func() error { return a.addVersion(ctx, key{name, version}, p) })
		}
	}
	return group.Wait()
}
