package model

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	used    = "north/Page/home/used.png"
	unused  = "north/Page/home/unused.png"
	formKey = "5f0c3a52-7d0e-5b7a-9c55-0d6f1f0a2b11"
)

var (
	homeRow    = Row{ContentTable, "north:Page", "home"}
	createdRow = Row{ContentTable, "north:Page", "page_3"}
	counterRow = Row{countersTable, "north", "Page"}
	formRow    = Row{formsTable, "north:contact", formKey}
	usedRow    = Row{IndexTable, "north:Media", digest(used)}
	resultRow  = Row{resultsTable, "north", digest("save")}
	letterRow  = Row{deadTable, "north", "letter"}
)

// example is a short history, and an account that it can lead to.
func example() (*History, *snapshot) {
	uploads := []*Op{
		{Kind: Upload, ID: "first", Tenant: "north", Path: used, Width: 1, Height: 1},
		{Kind: Upload, ID: "second", Tenant: "north", Path: used, Width: 4, Height: 2},
		{Kind: Upload, ID: "other", Tenant: "north", Path: unused, Width: 1, Height: 1},
	}
	h := &History{Jobs: []*Op{
		{Kind: Save, ID: "older", Type: "Page", Item: "home"},
		{Kind: Save, ID: "save", Type: "Page", Item: "home", Uses: []string{used}, Reply: true},
		{Kind: Delete, ID: "delete", Type: "Page", Item: "old"},
		{Kind: Create, ID: "create", Type: "Page"},
		{Kind: Submit, ID: "submit", Type: "contact"},
		{Kind: Bump, ID: "bump", Path: used, Delta: 1},
		{Kind: Alt, ID: "alt", Path: used, Text: "A sun"},
		{Kind: Trash, ID: "refused", Path: used},
		{Kind: Trash, ID: "trash", Path: unused},
	}}
	for _, action := range append(uploads, &Op{Kind: Merge, Tenant: "north", Path: used, Delta: 1}) {
		h.Steps = append(h.Steps, Step{Action: action})
	}
	for i, job := range h.Jobs {
		job.Tenant, job.Time, job.Fields = "north", time.Date(2027, 1, 1, 10, 0, i, 0, time.UTC), object{jobField: job.ID}
	}
	h.Steps = append(h.Steps, Step{Jobs: h.Jobs, Pack: true})
	return h, &snapshot{
		rows: map[Row]object{
			homeRow:    {jobField: "save"},
			createdRow: {jobField: "create"},
			counterRow: {"counter": 3.0},
			formRow:    {jobField: "submit", "submittedAt": "2027-01-01T10:00:04.000Z"},
			resultRow:  {"outcome": "applied"},
			letterRow:  {"id": "refused", "reason": "in_use"},
			usedRow: {
				"path": used, "filename": "used.png", "mime": "image/png", "size": float64(len(uploads[1].image())),
				"width": 4.0, "height": 2.0, "refCount": 2.0, "altText": "A sun", "lastUsedAt": "2027-01-01T10:00:05.000Z",
			},
		},
		blobs: map[string][]byte{used: uploads[1].image()},
		trash: map[string]bool{string(uploads[2].image()): true},
	}
}

func TestARightAccountHasNoProblem(t *testing.T) {
	if report := compare(example()); len(report.Problems) > 0 {
		t.Errorf("got %v", report.Problems)
	}
}

func TestEachKindOfDamageIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(*snapshot)
		want   string
	}{
		"an older save":          {func(s *snapshot) { s.rows[homeRow][jobField] = "older" }, "the row is"},
		"a stray field":          {func(s *snapshot) { s.rows[homeRow]["lock"] = true }, "the row is"},
		"a lost save":            {func(s *snapshot) { delete(s.rows, homeRow) }, "there is no row"},
		"a deleted item":         {func(s *snapshot) { s.rows[Row{ContentTable, "north:Page", "old"}] = object{} }, "it is deleted"},
		"a doubled create":       {func(s *snapshot) { s.rows[Row{ContentTable, "north:Page", "page_2"}] = s.rows[createdRow] }, "want one"},
		"a counter behind":       {func(s *snapshot) { s.rows[counterRow]["counter"] = 2.0 }, "the counter is"},
		"a lost form":            {func(s *snapshot) { delete(s.rows, formRow) }, "want one"},
		"a marker":               {func(s *snapshot) { s.rows[Row{"Tenants", "north", "lock"}] = object{} }, "no job accounts for"},
		"a doubled bump":         {func(s *snapshot) { s.rows[usedRow]["refCount"] = 3.0 }, "the row is"},
		"an old lastUsedAt":      {func(s *snapshot) { s.rows[usedRow]["lastUsedAt"] = "2027-01-01T10:00:01.000Z" }, "lastUsedAt is"},
		"a used picture gone":    {func(s *snapshot) { delete(s.blobs, used) }, "the blob is gone"},
		"an older upload":        {func(s *snapshot) { s.blobs[used] = []byte("first") }, "not the last upload"},
		"an unused picture kept": {func(s *snapshot) { s.blobs[unused] = nil }, "still there"},
		"an empty trash":         {func(s *snapshot) { clear(s.trash) }, "not in the trash"},
		"a ghost row":            {func(s *snapshot) { s.rows[Row{IndexTable, "north:Media", digest(unused)}] = object{} }, "it is deleted"},
		"a wrong result":         {func(s *snapshot) { s.rows[resultRow]["outcome"] = "superseded" }, "the result of"},
		"another dead letter":    {func(s *snapshot) { s.rows[letterRow]["reason"] = "failed" }, "is a dead letter"},
		"a baseless refusal":     {func(s *snapshot) { s.rows[letterRow]["id"] = "trash" }, "is a dead letter"},
	} {
		t.Run(name, func(t *testing.T) {
			h, account := example()
			c.damage(account)
			if got := compare(h, account).Problems; !slices.ContainsFunc(got, func(p Problem) bool { return strings.Contains(p.Text, c.want) }) {
				t.Errorf("got %v, want a problem that says %q", got, c.want)
			}
		})
	}
}

func TestAnAccidentThatEndsWrongIsFound(t *testing.T) {
	shape := Shape{Jobs: 1, Tenants: 1, Mix: map[Kind]int{Submit: 1}, Accidents: len(stories()), Chains: len(chainStories()), Waiting: len(waitingStories())}
	for _, a := range Generate(1, shape).Accidents {
		rightEnd := func() *snapshot {
			s := &snapshot{rows: maps.Clone(a.Rows)}
			for i, job := range a.Ops {
				if job.action() || slices.Index(a.Ops, job) < i {
					continue
				}
				row := job.resultRows()[0]
				if s.rows[row] != nil {
					row = job.resultRows()[1]
				}
				outcome, code, _ := strings.Cut(job.Results[0], " ")
				s.rows[row] = object{"outcome": outcome, "code": code, fingerprintColumn: job.fingerprint()}
				if code == "id_reused" {
					s.rows[letterRow] = object{"id": job.sentID(), "reason": code}
				}
			}
			return s
		}
		h := &History{Accidents: []*Accident{a}}
		if problems := compare(h, rightEnd()).Problems; len(problems) > 0 {
			t.Errorf("%s: the right end has the problems %v", a.Name, problems)
		}
		for row, fields := range rightEnd().rows {
			wrong := rightEnd()
			wrong.rows[row] = object{"outcome": "dead", fingerprintColumn: fields[fingerprintColumn]}
			if len(compare(h, wrong).Problems) == 0 {
				t.Errorf("%s: a wrong row %v is not found", a.Name, row)
			}
		}
	}
}

func TestAPicturesStoryIncludesTheItemsThatUsedIt(t *testing.T) {
	h, _ := example()
	story := h.Story(used)
	for id, want := range map[string]bool{"second": true, "older": true, "bump": true, "create": false, "trash": false} {
		if got := strings.Contains(story, " "+id+" "); got != want {
			t.Errorf("%s is in the story: %v, want %v\n%s", id, got, want, story)
		}
	}
}

func TestASeedGivesOneHistory(t *testing.T) {
	timeless := func(seed uint64) *History {
		h := Generate(seed, Mixed(300))
		for _, step := range h.Steps {
			for _, op := range step.ops() {
				op.Time = time.Time{}
			}
		}
		return h
	}
	if h := timeless(1); !reflect.DeepEqual(h, timeless(1)) || reflect.DeepEqual(h.Steps, timeless(2).Steps) {
		t.Error("want the same history from the same seed, and another from another")
	}
}

func TestAHistoryIsShuffledRepeatedAndSentInEveryForm(t *testing.T) {
	h := Generate(1, Shape{Jobs: 1000, Items: 100, Tenants: 1, Mix: map[Kind]int{Save: 1}, Packed: 0.5, PackSize: 5})
	if got := h.Count(Save); got != 1200 {
		t.Errorf("%d saves are sent, want 1,000 and a fifth again", got)
	}
	forms, backwards := map[[2]bool]bool{}, 0
	for i, step := range h.Steps {
		forms[[2]bool{step.Pack, step.Base64}] = true
		if i > 0 && step.Jobs[0].Time.Before(h.Steps[i-1].Jobs[0].Time) {
			backwards++
		}
	}
	if len(forms) != 4 || backwards < len(h.Steps)/3 {
		t.Errorf("%d forms of message, and %d of %d are older than the one before", len(forms), backwards, len(h.Steps))
	}
}
