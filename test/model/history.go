// Package model says what an account must hold once a history of jobs has been
// played into it, and reads the account to see that it does.
//
// It is written from the documented behaviour and imports neither the handlers
// nor the jobs package, so that a mistake there is not made twice.
package model

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Kind is a job's type, or something that the application does by itself.
type Kind string

// The jobs.
const (
	Save        Kind = "content.save"
	Create      Kind = "content.create"
	Patch       Kind = "content.patch"
	Delete      Kind = "content.delete"
	Cancel      Kind = "job.cancel"
	Submit      Kind = "form.submit"
	Bump        Kind = "media.ref"
	Alt         Kind = "media.update"
	Trash       Kind = "media.delete"
	Index       Kind = "media.index"
	BlobCreated Kind = "Microsoft.Storage.BlobCreated"
	BlobDeleted Kind = "Microsoft.Storage.BlobDeleted"
)

// What the application does without the queue.
const (
	Upload Kind = "upload" // writes or replaces a blob
	Remove Kind = "remove" // deletes a blob
	Merge  Kind = "merge"  // adds Delta to refCount, under the row's ETag

	Edit    Kind = "edit"     // merges Fields into an item's row
	Backup  Kind = "backup"   // copies an item's row, with its bookkeeping
	PutBack Kind = "put back" // writes the copy that Source made
	Wait    Kind = "wait"     // does nothing but wait for After
)

// Op is one job or one action of the application.
type Op struct {
	Kind   Kind
	ID     string
	Time   time.Time
	Reply  bool
	Tenant string

	Type   string // of the item, or the form's name
	Item   string
	Fields map[string]any
	Uses   []string // the pictures that Fields mention

	Path          string
	Delta         int64
	Text          string
	Width, Height int

	// Overtaken marks a Trash that is followed by an upload of its picture.
	Overtaken bool

	// Skipped marks a Merge or an Edit that found nothing to merge into when it was played.
	Skipped bool

	// SentAs, if it is set, is the id in the envelope. Other jobs have it too.
	SentAs string

	// The rest is for an [Accident].

	// Live jobs get their Time when they are first sent, from a clock that is Ahead.
	Live  bool
	Ahead time.Duration

	// An op is not played until the job After has ended, and Gap has passed.
	After *Op
	Gap   Gap

	// Then is the next job of a chain. It has IsLink set, and is never sent by itself.
	Then   *Op
	IsLink bool

	IfNoneMatch bool

	// A job with a Delay gets its RunAt when it is first sent.
	Delay time.Duration
	RunAt time.Time

	Source  *Op      // the Backup that a PutBack writes, or the job that a Cancel names
	Results []string // that the job may get

	// Untimed marks the job of an accident that ends the same however long its messages take.
	Untimed bool

	awaited bool // see [Step.NoteAwaited]
}

// Gap is a time that must pass after a job is first sent.
type Gap struct {
	From   *Op
	Length time.Duration
}

// Step is one message, or one action.
type Step struct {
	Jobs   []*Op
	Pack   bool // an array, even of one job
	Base64 bool

	Action *Op
}

// History is what happens to an account.
type History struct {
	Seed uint64

	// Jobs holds each job once. Steps are shuffled, and repeat some.
	Jobs  []*Op
	Steps []Step

	// The jobs of Accidents are in Steps too, but not in Jobs.
	Accidents []*Accident

	// Edits are the writes that contend for fields; see [Editing]. They are in Steps too, but not in Jobs.
	Edits []*Op
}

// Count returns how many ops of a kind are played, repeats included.
func (h *History) Count(kind Kind) (n int) {
	for _, step := range h.Steps {
		for _, op := range step.ops() {
			if op.Kind == kind && !op.Skipped {
				n++
			}
		}
	}
	return n
}

// Story lists, in the order played, all that concerns a [Problem]'s subject.
func (h *History) Story(subject string) string {
	subjects := map[string]bool{subject: true}
	for _, job := range h.Jobs {
		if slices.Contains(job.Uses, subject) {
			subjects[job.subject()] = true // a later save or delete ends the use
		}
	}
	var story strings.Builder
	for i, step := range h.Steps {
		for _, op := range step.ops() {
			if subjects[op.subject()] {
				fmt.Fprintf(&story, "  step %d: %s\n", i, op)
			}
		}
	}
	return story.String()
}

// InAccident reports whether a step belongs to an [Accident]. The other steps do not depend on it.
func (s Step) InAccident() bool { return s.ops()[0].inAccident() }

// Timed reports whether a step's message must be in the queue before the next step is played.
func (s Step) Timed() bool { return s.InAccident() && !s.ops()[0].Untimed }

// NoteAwaited records that a sender waits for the step's jobs by HTTP, so that their outcomes may be stored.
func (s Step) NoteAwaited() {
	for _, job := range s.Jobs {
		job.awaited = true
	}
}

func (op *Op) inAccident() bool { return op.Results != nil || op.After != nil }

func (s Step) ops() []*Op {
	if s.Action != nil {
		return []*Op{s.Action}
	}
	return s.Jobs
}

func (op *Op) partition() string { return op.Tenant + ":" + op.Type }

func (op *Op) row() Row { return Row{ContentTable, op.partition(), op.Item} }

// subject names what op is about: a picture, an item, or a job that makes a row of its own.
func (op *Op) subject() string {
	switch {
	case op.Path != "":
		return op.Path
	case op.Item != "":
		return op.partition() + "/" + op.Item
	}
	return op.ID
}

func (op *Op) String() string {
	text := fmt.Sprintf("%s %s %s %s", op.Kind, op.ID, op.Time.UTC().Format("15:04:05.000"), op.subject())
	switch op.Kind {
	case Save, Create:
		text += fmt.Sprintf(" using %q", op.Uses)
	case Patch, Edit:
		text += fmt.Sprint(" ", op.Fields)
	case Bump, Merge:
		text += fmt.Sprintf(" %+d", op.Delta)
	case Alt:
		text += fmt.Sprintf(" %q", op.Text)
	case Upload:
		text += fmt.Sprintf(" %dx%d", op.Width, op.Height)
	}
	if !op.RunAt.IsZero() {
		text += " (at " + op.RunAt.UTC().Format("15:04:05.000") + ")"
	}
	if op.SentAs != "" {
		text += " (as " + op.SentAs + ")"
	}
	if op.Reply {
		text += " (reply)"
	}
	if op.Skipped {
		text += " (skipped)"
	}
	return text
}
