package model

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"

	"github.com/go-json-experiment/json"
)

// The public names.
const (
	Queue = "stoker-jobs"

	ContentTable = "ContentItems"
	IndexTable   = "MediaIndex"

	formsTable        = "FormSubmissions"
	countersTable     = "Counters"
	resultsTable      = "StokerResults"
	deadTable         = "StokerDead"
	mediaContainer    = "media"
	trashContainer    = "stoker-trash"
	fingerprintColumn = "fingerprints"
	bookkeeping       = "_stoker"

	isoTime = "2006-01-02T15:04:05.000Z"
)

type object = map[string]any

// text is the step's message.
func (s Step) text() (string, error) {
	var value any = s.Jobs[0].envelope()
	if s.Pack {
		pack := make([]object, len(s.Jobs))
		for i, job := range s.Jobs {
			pack[i] = job.envelope()
		}
		value = pack
	}
	text, err := json.Marshal(value, json.Deterministic(true))
	if s.Base64 {
		return base64.StdEncoding.EncodeToString(text), err
	}
	return ascii(text), err
}

// ascii escapes the rest, which Azurite can break in a long message. The
// histories hold no character that takes a surrogate pair.
func ascii(text []byte) string {
	escaped := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r < 0x80 {
			escaped = append(escaped, byte(r))
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		}
	}
	return string(escaped)
}

func (op *Op) envelope() object {
	when := op.Time.UTC().Format(isoTime)
	if op.event() {
		subject := "/blobServices/default/containers/media/blobs/" + op.Path
		if op.ID[0] == 'a' {
			return object{"id": op.ID, "eventType": op.Kind, "eventTime": when, "subject": subject, "data": object{}}
		}
		return object{"specversion": "1.0", "id": op.ID, "type": op.Kind, "time": when, "subject": subject, "data": object{}}
	}
	envelope := object{"id": op.sentID(), "type": op.Kind, "time": when, "actor": op.actor(), "data": op.data()}
	if op.Reply {
		envelope["reply"] = true
	}
	if !op.RunAt.IsZero() {
		envelope["runAt"] = op.RunAt.UTC().Format(isoTime)
	}
	if op.Then != nil {
		envelope["then"] = op.Then.asLink()
	}
	return envelope
}

func (op *Op) data() object {
	switch op.Kind {
	case Save:
		data := object{"tenant": op.Tenant, "type": op.Type, "id": op.Item, "fields": op.Fields}
		if op.IfNoneMatch {
			data["ifNoneMatch"] = "*"
		}
		return data
	case Patch:
		return op.patchData()
	case Create:
		return object{"tenant": op.Tenant, "type": op.Type, "fields": op.Fields}
	case Delete:
		return object{"tenant": op.Tenant, "type": op.Type, "id": op.Item}
	case Cancel:
		return object{"tenant": op.Tenant, "job": op.Source.sentID()}
	case Submit:
		return object{"tenant": op.Tenant, "form": op.Type, "fields": op.Fields}
	case Bump:
		return object{"tenant": op.Tenant, "path": op.Path, "delta": op.Delta}
	case Alt:
		return object{"tenant": op.Tenant, "path": op.Path, "altText": op.Text}
	}
	return object{"tenant": op.Tenant, "path": op.Path}
}

func (op *Op) sentID() string {
	if op.SentAs != "" {
		return op.SentAs
	}
	return op.ID
}

// fingerprint tells a job's result from that of another job with its id. It
// hashes the data as it is sent, so it holds only for data that is all ASCII.
func (op *Op) fingerprint() string {
	data, _ := json.Marshal(op.data(), json.Deterministic(true)) // plain values
	return digest(Queue + "\n" + string(op.Kind) + "\n" + string(data))[:32]
}

// resultRows are where a job's result may be. The second is for when another job with its id ended first.
func (op *Op) resultRows() []Row {
	key := digest(op.sentID())
	return []Row{{resultsTable, op.Tenant, key}, {resultsTable, op.Tenant, key + "-" + op.fingerprint()}}
}

// image is what an Upload stores. No two are alike.
func (op *Op) image() []byte {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, op.Width, op.Height))) // into memory, and never empty
	return append(file.Bytes(), op.ID...)
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
