// Package dead keeps the jobs that could not be done, with their causes, until
// someone retries or discards them.
package dead

import (
	"cmp"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// Where dead letters are kept. They never expire.
const (
	Table = "StokerDead"

	// Container holds the bodies that a row cannot.
	Container = "stoker-dead"
)

// The reasons that the worker gives. A refusal that no sender waits for has
// its own code as the reason, such as "conflict" or "in_use".
const (
	Unreadable     = "unreadable"      // the message is not JSON, or base64 of JSON
	Invalid        = "invalid"         // the job can never be applied as it is
	UnknownType    = "unknown_type"    // or switched off
	FutureTime     = "future_time"     // its time is after its message was queued
	Expired        = "expired"         // it is older than the bookkeeping
	Erased         = "erased"          // its time is before an erasure of its tenant or item
	PayloadMissing = "payload_missing" // the blob that holds it is gone
	Failed         = "failed"          // its handler returned an error on every try
	Panicked       = "panic"
	TimedOut       = "timeout"
	Crashed        = "crashed" // the process died on every try
)

const (
	noTenant = "_"

	// droppedBody is the body that [Letter.DropData] leaves.
	droppedBody = "{}"

	// Longer bodies go to the container, so that a page of rows stays small.
	maxInlineBody = 16 << 10
	maxErrorBytes = 2000
)

// Letter is a job that could not be done.
type Letter struct {
	ID     string    `json:"id"`
	Tenant string    `json:"tenant,omitempty"`
	Type   string    `json:"type,omitempty"`
	Actor  string    `json:"actor,omitempty"`
	Reason string    `json:"reason"`
	Error  string    `json:"error"`
	Queue  string    `json:"queue"`
	Died   time.Time `json:"died"`

	// Item is what the job acts on; see [wire.Target]. A listed letter may lack it until [Store.FindItem].
	Item string `json:"item,omitempty"`

	// Key tells apart the letters of a tenant, even where they share an id.
	Key string `json:"key"`

	// Body is the job as it was sent or, if Unreadable, the message's text.
	// A listed letter may lack it until [Store.Load].
	Body string `json:"body"`

	// Version is where the job stood among others, which a retry keeps.
	Version jobs.Version `json:"-"`

	row *storage.Row
}

// errWithoutData is why a letter with the reason [Erased] cannot be retried.
var errWithoutData = errors.New("its data was not kept, because it may be what was erased; have its sender make the job again, and discard the letter")

// DropData leaves only what identifies the job.
func (l *Letter) DropData() {
	l.Actor = ""
	l.Body = droppedBody
}

// idKey starts the RowKey of every letter with that id.
func idKey(id string) string { return storage.Digest(id)[:32] }

// KeyOf returns the Key that a letter gets when it is stored. That is the same
// for every repeat of a job, so that repeats collapse.
func KeyOf(l *Letter) string { return idKey(l.ID) + storage.Digest(l.Body)[:32] }

// nextID is the id of the job once it is restamped. It follows from the letter,
// so that a retry which was cut short can be run again.
func (l *Letter) nextID() string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("stoker:restamp:"+l.Key)).String()
}

// queuedAt is the latest time at which a job from the future can have been
// made. A retry gives it that time, so that it loses to the edits made since.
func (l *Letter) queuedAt() time.Time {
	if l.Died.Before(l.Version.Time()) {
		return l.Died.UTC()
	}
	return l.Version.Time()
}

func (l *Letter) target() string { return wire.Target([]byte(l.Body)) }

func partitionOf(tenant string) string { return cmp.Or(tenant, noTenant) }

func (l *Letter) partition() string { return partitionOf(l.Tenant) }

func (l *Letter) blobName() string { return BlobPrefix(l.partition()) + l.Key }

func (l *Letter) inline() bool { return len(l.Body) <= maxInlineBody && utf8.ValidString(l.Body) }

func (l *Letter) props() storage.Props {
	props := storage.Props{
		"id": storage.String(clip(l.ID)), "tenant": storage.String(l.Tenant), "type": storage.String(clip(l.Type)),
		"reason": storage.String(l.Reason), "error": storage.String(clip(l.Error)), "queue": storage.String(l.Queue),
		"nanos": storage.Int(l.Version.Nanos), "place": storage.Int(int64(l.Version.Place)),
	}
	props["item"] = storage.String(l.target())
	if l.Actor != "" {
		props["actor"] = storage.String(l.Actor)
	}
	if l.Version.Claimed != 0 {
		props["claimed"] = storage.Int(l.Version.Claimed)
	}
	if l.inline() {
		props["body"] = storage.String(l.Body)
	} else {
		props["blob"] = storage.String(l.blobName())
	}
	return props
}

func clip(text string) string {
	if len(text) <= maxErrorBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxErrorBytes], "") + "…"
}

func letterOf(row *storage.Row) *Letter {
	text := func(name string) string { return row.Props[name].Text() }
	l := &Letter{
		ID: text("id"), Tenant: text("tenant"), Type: text("type"), Actor: text("actor"), Reason: text("reason"), Error: text("error"),
		Queue: text("queue"), Died: row.Timestamp, Item: text("item"), Key: row.Key, Body: text("body"), row: row,
		Version: jobs.Version{Nanos: row.Props.Int("nanos"), Claimed: row.Props.Int("claimed"), Place: int(row.Props.Int("place")), ID: text("id")},
	}
	if l.Item == "" {
		l.Item = l.target()
	}
	return l
}
