package model

import (
	"maps"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

func (c *checker) checkItems() {
	for subject, last := range c.want.items {
		row := Row{ContentTable, last.partition(), last.Item}
		switch {
		case last.Kind == Save:
			c.expect(subject, c.take(row), last.Fields)
		case last.Kind == Delete && c.rows[row] != nil:
			c.leftover(subject, row, c.take(row))
		}
	}
}

func (c *checker) checkCreates() {
	written := c.byJob(ContentTable)
	highest := map[Row]int{}
	for _, job := range c.want.items {
		if job.Kind != Create {
			continue
		}
		row, fields := c.only(job, written[job.ID])
		if fields == nil {
			continue
		}
		c.expect(job.ID, fields, job.Fields)
		c.created[job.ID] = row.Key
		digits, _ := strings.CutPrefix(row.Key, strings.ToLower(job.Type)+"_")
		n, err := strconv.Atoi(digits)
		if err != nil || n < 1 {
			c.fail(job.ID, "%q is not a sequential id", row.Key)
		}
		counter := Row{countersTable, job.Tenant, job.Type}
		highest[counter] = max(highest[counter], n)
	}
	for row, n := range highest {
		fields := c.take(row)
		if last, _ := fields["counter"].(float64); int(last) < n || len(fields) != 1 {
			c.fail(row.String(), "the counter is %v, but id %d is in use", fields, n)
		}
	}
}

func (c *checker) checkForms() {
	written := c.byJob(formsTable)
	for _, job := range c.want.forms {
		row, fields := c.only(job, written[job.ID])
		if fields == nil {
			continue
		}
		want := maps.Clone(job.Fields)
		want["submittedAt"] = job.Time.UTC().Format(isoTime)
		c.expect(job.ID, fields, want)
		if uuid.Validate(row.Key) != nil {
			c.fail(job.ID, "its RowKey %q is no UUID", row.Key)
		}
	}
}

// byJob groups a table's rows by the job that wrote them.
func (c *checker) byJob(table string) map[any][]Row {
	written := map[any][]Row{}
	for _, row := range c.table(table) {
		job := c.rows[row][jobField]
		written[job] = append(written[job], row)
	}
	return written
}

// only takes the rows that a job made, and returns the one that there should be.
func (c *checker) only(job *Op, rows []Row) (row Row, fields object) {
	for _, row = range rows {
		fields = c.take(row)
	}
	if len(rows) != 1 || row.Partition != job.partition() {
		c.fail(job.ID, "it made the rows %v, want one in %s", rows, job.partition())
	}
	return row, fields
}
