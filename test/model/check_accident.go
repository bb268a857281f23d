package model

import (
	"fmt"
	"slices"
	"strings"
)

func (c *checker) checkAccident(a *Accident) {
	cancelWon := a.Race != nil && c.rows[a.Race.row()] == nil
	for row, want := range a.Rows {
		if cancelWon {
			continue
		}
		before := len(c.report.Problems)
		c.expect(row.String(), c.take(row), want)
		if len(c.report.Problems) > before {
			c.report.Problems[before].Text += ", after " + a.Name
		}
	}
	for i, op := range a.Ops {
		if op.action() || slices.Index(a.Ops, op) < i {
			continue
		}
		if slices.Contains(op.Results, idReused) {
			c.takeLetter(op, "id_reused")
		}
		result := c.takeResult(op)
		code, _ := result["code"].(string)
		got := strings.TrimSpace(fmt.Sprint(result["outcome"], " ", code))
		want := op.Results
		switch {
		case cancelWon:
			want = want[1:]
		case a.Race != nil:
			want = want[:1]
		}
		if !slices.Contains(want, got) {
			c.fail(op.subject(), "the result of %s is %v, want %q, after %s", op.ID, result, want, a.Name)
		}
		// A job with runAt is the last to write its item, unless another was held up for longer.
		if written, ok := c.times[op.row()]; ok && got == applied && written.Before(op.RunAt) {
			c.fail(op.subject(), "%s ran %s before its time, after %s", op.ID, op.RunAt.Sub(written), a.Name)
		}
	}
}

// takeLetter expects a refused job to be a dead letter although it asked for a
// reply. A sender that looks up its result by the id alone would find the other job's.
func (c *checker) takeLetter(job *Op, reason string) {
	for _, row := range c.table(deadTable) {
		if c.rows[row]["id"] == job.sentID() && c.rows[row]["reason"] == reason {
			c.take(row)
			return
		}
	}
	c.fail(job.subject(), "%s left no dead letter with the reason %s", job.ID, reason)
}

func (c *checker) takeResult(job *Op) object {
	for _, row := range job.resultRows() {
		fingerprints, _ := c.rows[row][fingerprintColumn].(string)
		if strings.Contains(fingerprints, job.fingerprint()) {
			return c.take(row)
		}
	}
	return nil
}
