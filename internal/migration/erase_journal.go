package migration

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// JournalEditor takes an item out of the blobs of one run's journal. It goes by
// the shape of what it finds, so it also covers a list that is added to the format.
type JournalEditor struct {
	Item jobs.Item

	// RunType is the type of the items that the blobs name by a bare id.
	RunType string

	// Ended is set if the run has ended for the item's tenant.
	Ended bool

	changed bool // in the current blob
}

// NewJournalEditor returns the editor that takes an item out of a run's journal for its tenant.
func NewJournalEditor(ctx context.Context, account *storage.Account, run string, item jobs.Item) (*JournalEditor, error) {
	row, err := ledger.MigrationRuns.In(account).Find(ctx, run)
	if row == nil {
		return &JournalEditor{Item: item, RunType: item.Type, Ended: true}, err // It is being pruned.
	}
	record, err := DecodeRow[members](row)
	if err != nil {
		return nil, err
	}
	end, err := ledger.MigrationEnds.In(account).Find(ctx, ledger.MigrationEndKey(run, item.Tenant))
	return &JournalEditor{Item: item, RunType: record.text("type"), Ended: end != nil}, err
}

// Edit returns a blob without the item, or nil if the item was not in it.
func (e *JournalEditor) Edit(data []byte) ([]byte, error) {
	text, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	var blob members
	if err := json.UnmarshalRead(text, &blob, column.Verbatim); err != nil {
		return nil, err
	}
	e.changed = false
	wasPlan := blob["attempts"] != nil
	if err := e.editObject(blob); err != nil || !e.changed {
		return nil, err
	}
	if wasPlan && blob["attempts"] == nil {
		blob["emptied"] = jsontext.Value("true") // The next blob is still its verdict.
	}

	var rewritten bytes.Buffer
	compressor := gzip.NewWriter(&rewritten)
	err = errors.Join(json.MarshalWrite(compressor, blob, column.Verbatim), compressor.Close())
	return rewritten.Bytes(), err
}

// editObject edits a blob, its position or one of its attempts. It never looks into another item's fields.
func (e *JournalEditor) editObject(object members) (err error) {
	for name, value := range object {
		switch {
		case name == "next":
			object[name], err = e.editNested(value)
		case name == "after" && e.Ended && e.isItem(value): // A run that is under way goes on from there.
			object[name] = nil
			e.changed = true
		case (name == "reached" || name == "examined") && value.Kind() == '{': // An attempt's own "reached" is a time.
			object[name], err = e.editByID(value)
		case name != "console" && value.Kind() == '[':
			object[name], err = e.editList(value, name == "attempts")
		}
		if err != nil {
			return err
		}
		if object[name] == nil {
			delete(object, name)
		}
	}
	return nil
}

func (e *JournalEditor) editNested(value jsontext.Value) (jsontext.Value, error) {
	var object members
	if err := json.Unmarshal(value, &object, column.Verbatim); err != nil {
		return nil, err
	}
	if err := e.editObject(object); err != nil {
		return nil, err
	}
	return json.Marshal(object, column.Verbatim)
}

// editByID takes the item out of an object whose keys are the ids of items.
func (e *JournalEditor) editByID(value jsontext.Value) (jsontext.Value, error) {
	var byID members
	if err := json.Unmarshal(value, &byID, column.Verbatim); err != nil {
		return nil, err
	}
	if e.RunType == e.Item.Type && byID[e.Item.ID] != nil {
		delete(byID, e.Item.ID)
		e.changed = true
	}
	return json.Marshal(byID, column.Verbatim)
}

// editList returns a list without the item, or nil if nothing is left of it.
func (e *JournalEditor) editList(value jsontext.Value, ofAttempts bool) (jsontext.Value, error) {
	var all, kept []jsontext.Value
	err := json.Unmarshal(value, &all, column.Verbatim)
	if err != nil {
		return nil, err
	}
	for _, element := range all {
		if e.isItem(element) {
			e.changed = true
			continue
		}
		if ofAttempts {
			element, err = e.editNested(element)
			if err != nil {
				return nil, err
			}
		}
		kept = append(kept, element)
	}
	if len(kept) == 0 {
		return nil, nil
	}
	return json.Marshal(kept, column.Verbatim)
}

// isItem reports whether a value is the item's bare id, or is about the item: a
// change to it, a line of the log, or an attempt that has it as its source.
func (e *JournalEditor) isItem(value jsontext.Value) bool {
	if value.Kind() == '"' {
		var id string
		return json.Unmarshal(value, &id, column.Verbatim) == nil && id == e.Item.ID && e.RunType == e.Item.Type
	}
	var about struct {
		Type   string         `json:"type"`
		ID     string         `json:"id"`
		Source jsontext.Value `json:"source"`
	}
	if json.Unmarshal(value, &about, column.Verbatim) != nil {
		return false
	}
	if about.Source.Kind() == '{' {
		return e.isItem(about.Source)
	}
	return about.Type == e.Item.Type && about.ID == e.Item.ID
}
