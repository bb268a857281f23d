package main

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/go-json-experiment/json"
)

// job has the keys of every type.
type job struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	Time    string `json:"time"`
	Reply   bool   `json:"reply"`
	Subject string `json:"subject"`
	Then    *job   `json:"then"`
	Data    struct {
		Tenant  string `json:"tenant"`
		Type    string `json:"type"`
		ID      string `json:"id"`
		Job     string `json:"job"`
		Form    string `json:"form"`
		Fields  entity `json:"fields"`
		Set     entity `json:"set"`
		Path    string `json:"path"`
		Delta   int    `json:"delta"`
		AltText string `json:"altText"`
		Name    string `json:"name"`
		Version string `json:"version"`
		Token   string `json:"token"`
		Source  string `json:"sourceUrl"`
		publication
	} `json:"data"`
}

func (a *account) unpack(text string) ([]task, error) {
	body, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, err
	}
	pack := make([]*job, 1)
	if len(body) > 0 && body[0] == '[' {
		err = json.Unmarshal(body, &pack)
	} else {
		err = json.Unmarshal(body, &pack[0])
	}
	if err != nil {
		return nil, err
	}
	tasks := make([]task, len(pack))
	for i, j := range pack {
		tasks[i] = func(ctx context.Context) error {
			for link := j; link != nil; link = link.Then {
				if err := a.apply(ctx, link); err != nil {
					return err
				}
			}
			if !j.Reply {
				return nil
			}
			return a.results.upsert(ctx, key{j.Data.Tenant, digest(j.ID)}, entity{"outcome": "applied"}, aztables.UpdateModeReplace)
		}
	}
	return tasks, nil
}

func (a *account) apply(ctx context.Context, j *job) error {
	d := &j.Data
	item, version := key{d.Tenant + ":" + d.Type, d.ID}, key{d.Name, d.Version}
	_, blob, _ := strings.Cut(j.Subject, "/blobs/")
	switch j.Type {
	case "content.save":
		return a.save(ctx, d.Tenant, item, d.Fields)
	case "content.create":
		n, err := a.counters.add(ctx, key{d.Tenant, d.Type}, "counter", 1)
		if err != nil {
			return err
		}
		item.row = fmt.Sprint(strings.ToLower(d.Type), "_", n)
		return a.save(ctx, d.Tenant, item, d.Fields)
	case "content.patch":
		return a.content.update(ctx, item, flatten(d.Set), aztables.UpdateModeMerge, "*")
	case "content.delete":
		return a.content.remove(ctx, item)
	case "content.restore":
		return a.restore(ctx, item)
	case "form.delete":
		return a.forms.remove(ctx, key{d.Tenant + ":" + d.Form, d.ID})
	case "job.cancel":
		return a.results.upsert(ctx, key{d.Tenant, digest(d.Job)}, entity{"code": "cancelled"}, aztables.UpdateModeReplace)
	case "form.submit":
		d.Fields["submittedAt"] = j.Time
		return a.forms.upsert(ctx, key{d.Tenant + ":" + d.Form, j.ID}, flatten(d.Fields), aztables.UpdateModeReplace)
	case "media.ref":
		return a.count(ctx, d.Path, d.Delta)
	case "media.update":
		return a.media.upsert(ctx, mediaKey(d.Path), entity{"altText": d.AltText}, aztables.UpdateModeMerge)
	case "media.delete":
		return a.deleteMedia(ctx, d.Path)
	case "media.index":
		return a.index(ctx, d.Path)
	case "Microsoft.Storage.BlobCreated":
		return a.index(ctx, blob)
	case "Microsoft.Storage.BlobDeleted":
		return a.media.remove(ctx, mediaKey(blob))
	case "Microsoft.Storage.BlobRenamed":
		_, source, _ := strings.Cut(d.Source, "/media/")
		return errors.Join(a.media.remove(ctx, mediaKey(source)), a.index(ctx, blob))
	case "oc.reserve":
		return a.reserve(ctx, version, d.publication, d.Token)
	case "oc.commit":
		return a.commit(ctx, version, d.Token)
	case "oc.abort":
		return a.abort(ctx, version, d.Token)
	case "oc.add":
		return a.addVersion(ctx, version, d.publication)
	}
	return fmt.Errorf("the baseline does not know %q", j.Type)
}

// save takes an item with pictures to be new, and so spares itself the read
// that would tell which of them it used before.
func (a *account) save(ctx context.Context, tenant string, item key, fields entity) error {
	if err := a.content.upsert(ctx, item, flatten(fields), aztables.UpdateModeReplace); err != nil {
		return err
	}
	folder := tenant + "/"
	for _, value := range fields {
		if path, _ := value.(string); strings.HasPrefix(path, folder) {
			if err := a.count(ctx, path, 1); err != nil {
				return err
			}
		}
	}
	return nil
}

// restore writes an item from the copy that the application keeps beside its collection.
func (a *account) restore(ctx context.Context, item key) error {
	fields, _, err := a.content.get(ctx, key{item.partition + "Copy", item.row})
	if err != nil {
		return err
	}
	return a.content.upsert(ctx, item, fields, aztables.UpdateModeReplace)
}

// flatten turns arrays and objects into JSON text.
func flatten(fields entity) entity {
	for name, value := range fields {
		switch value.(type) {
		case []any, map[string]any:
			text, _ := json.Marshal(value) // it was JSON a moment ago
			fields[name] = string(text)
		}
	}
	return fields
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
