package model

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/receiver"
)

// CheckEvents compares the events that a receiver has accepted with a history,
// and with the account that it was played into. No delivery may be waiting.
//
// Which of an item's earlier writes took effect depends on their order of
// arrival. So only the last must be announced, and the others may be.
func CheckEvents(ctx context.Context, account *storage.Account, h *History, events []receiver.Event) ([]Problem, error) {
	found, err := read(ctx, account)
	if err != nil {
		return nil, err
	}
	c := &eventChecker{checker: checker{snapshot: found, want: replay(h)}, ids: map[string]string{}}
	for _, e := range events {
		c.note(e)
	}
	c.expectLastWrites()
	c.expectAccidents(h.Accidents)
	c.expectRows()
	return c.report.Problems, nil
}

type eventChecker struct {
	checker
	ids map[string]string // of the events, by what they announce
}

func announcement(eventType string, parts ...string) string {
	return strings.TrimPrefix(eventType, "stoker.") + " " + strings.Join(parts, " ")
}

func (c *eventChecker) note(e receiver.Event) {
	d := e.Data
	var what string
	switch e.Type {
	case "stoker.content.saved", "stoker.content.deleted":
		what = announcement(e.Type, d["tenant"]+":"+d["type"], d["id"], d["job"])
	case "stoker.form.submitted":
		what = announcement(e.Type, d["tenant"]+":"+d["form"], d["id"])
		c.expectOneID(what, e)
	case "stoker.media.indexed", "stoker.media.removed":
		what = announcement(e.Type, d["path"])
	case "stoker.job.dead":
		what = announcement(e.Type, d["tenant"], d["job"], d["reason"])
	default:
		c.fail(e.ID, "no job accounts for this event: %+v", e)
	}
	if e.Type == "stoker.content.saved" {
		last := c.want.items[d["tenant"]+":"+d["type"]+"/"+d["id"]]
		if last != nil && last.Kind == Save && last.sentID() == d["job"] {
			c.expectOneID(what, e)
		}
	}
	c.ids[what] = e.ID
}

func (c *eventChecker) expectOneID(what string, e receiver.Event) {
	if earlier, seen := c.ids[what]; seen && earlier != e.ID {
		c.fail(what, "it was announced with the ids %s and %s", earlier, e.ID)
	}
}

func (c *eventChecker) expectEvent(subject, eventType string, parts ...string) {
	what := announcement(eventType, parts...)
	if c.ids[what] == "" {
		c.fail(subject, "there was no event %s", what)
	}
}

func (c *eventChecker) expectLastWrites() {
	created := c.byJob(ContentTable)
	for subject, last := range c.want.items {
		switch last.Kind {
		case Save:
			c.expectEvent(subject, "content.saved", last.partition(), last.Item, last.sentID())
		case Delete:
			c.expectEvent(subject, "content.deleted", last.partition(), last.Item, last.sentID())
		default:
			for _, row := range created[last.ID] {
				c.expectEvent(subject, "content.saved", row.Partition, row.Key, last.sentID())
			}
		}
	}
}

// expectAccidents asks for an event for the save that each item of an accident holds.
// A save that is written together with a patch has one event, which may name the patch.
func (c *eventChecker) expectAccidents(accidents []*Accident) {
	announced := func(op *Op) bool {
		return c.ids[announcement("content.saved", op.partition(), op.Item, op.sentID())] != ""
	}
	for _, a := range accidents {
		if slices.ContainsFunc(a.Ops, func(op *Op) bool { return op.Kind == Patch && announced(op) }) {
			continue
		}
		for _, op := range a.Ops {
			if op.Kind == Save && c.rows[op.row()][jobField] == op.ID && !announced(op) {
				c.fail(op.subject(), "there was no event for %s, after %s", op.ID, a.Name)
			}
		}
	}
}

// expectRows asks for an event for each submission, picture and dead letter, and
// for the removal of each picture that was announced and has no row.
func (c *eventChecker) expectRows() {
	indexed := map[string]bool{}
	for row, fields := range c.rows {
		text := func(name string) string { return fmt.Sprint(fields[name]) }
		switch row.Table {
		case formsTable:
			c.expectEvent(row.String(), "form.submitted", row.Partition, row.Key)
		case IndexTable:
			indexed[text("path")] = true
			c.expectEvent(text("path"), "media.indexed", text("path"))
		case deadTable:
			c.expectEvent(text("id"), "job.dead", text("tenant"), text("id"), text("reason"))
		}
	}
	for path := range c.want.pictures {
		if !indexed[path] && c.ids[announcement("media.indexed", path)] != "" {
			c.expectEvent(path, "media.removed", path)
		}
	}
}
