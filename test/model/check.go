package model

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/stokerhq/stoker/storage"
)

// Problem is one way in which an account differs from the model.
type Problem struct {
	// Subject is the item, picture or job; see [History.Story].
	Subject string
	Text    string

	// Leftover is set if the row of a deleted item or blob is still there.
	Leftover Row
}

// Report is the result of a check.
type Report struct {
	Problems []Problem

	// What the account holds.
	Items, Forms, Pictures, Trashed, Results, DeadLetters int

	// Of the Edited items, those of [History.Edits], OneByOne ended exactly as they would one by one.
	Edited, OneByOne int
}

func (r Report) String() string {
	return fmt.Sprintf("%d wrong; %d items, %d submissions, %d pictures, %d in the trash, %d results, %d dead letters",
		len(r.Problems), r.Items, r.Forms, r.Pictures, r.Trashed, r.Results, r.DeadLetters)
}

// Check compares an account with a history that has been played into it. The
// queue must be empty and the workers idle.
func Check(ctx context.Context, account *storage.Account, h *History) (Report, error) {
	found, err := read(ctx, account)
	if err != nil {
		return Report{}, err
	}
	versions, err := readVersions(ctx, account)
	if err != nil {
		return Report{}, err
	}
	report := compare(h, found)
	report.Problems = append(report.Problems, checkVersions(h, versions)...)
	return report, nil
}

// checker takes each row that it can account for out of the snapshot.
type checker struct {
	*snapshot
	want    *state
	created map[string]string // by job, the id of its item
	report  Report
}

func compare(h *History, found *snapshot) Report {
	c := &checker{snapshot: found, want: replay(h), created: map[string]string{}}
	c.report = Report{
		Items: len(c.table(ContentTable)), Forms: len(c.table(formsTable)), Pictures: len(c.table(IndexTable)),
		Trashed: len(c.trash), Results: len(c.table(resultsTable)), DeadLetters: len(c.table(deadTable)),
	}
	for _, a := range h.Accidents {
		c.checkAccident(a)
	}
	c.checkEdits(h.Edits)
	c.checkItems()
	c.checkCreates()
	c.checkForms()
	for path, p := range c.want.pictures {
		c.checkPicture(path, p)
	}
	c.checkOutcomes(h.Jobs)
	for row, fields := range c.rows {
		c.fail(row.String(), "%s holds a row that no job accounts for: %v", row.Table, fields)
	}
	for name := range c.blobs {
		c.fail(name, "nobody uploaded this blob")
	}
	slices.SortStableFunc(c.report.Problems, func(a, b Problem) int { return cmp.Compare(a.Subject, b.Subject) })
	return c.report
}

func (c *checker) fail(subject, format string, args ...any) {
	c.report.Problems = append(c.report.Problems, Problem{Subject: subject, Text: fmt.Sprintf(format, args...)})
}

func (c *checker) leftover(subject string, row Row, fields object) {
	c.report.Problems = append(c.report.Problems, Problem{subject, fmt.Sprintf("it is deleted, but %s holds %v", row.Table, fields), row})
}

func (c *checker) table(name string) []Row {
	return slices.DeleteFunc(slices.Collect(maps.Keys(c.rows)), func(row Row) bool { return row.Table != name })
}

func (c *checker) take(row Row) object {
	defer delete(c.rows, row)
	return c.rows[row]
}

// expect compares a row's fields with those wanted, of which null ones are left out.
func (c *checker) expect(subject string, got, want object) {
	want = withoutNulls(want)
	switch {
	case got == nil:
		c.fail(subject, "there is no row, want %v", want)
	case !reflect.DeepEqual(got, want):
		c.fail(subject, "the row is %v, want %v", got, want)
	}
}

func withoutNulls(fields object) object {
	fields = maps.Clone(fields)
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	return fields
}
