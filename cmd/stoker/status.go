package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stokerhq/stoker/handlers/migrate"
	"github.com/stokerhq/stoker/internal/terminal"
	"github.com/stokerhq/stoker/worker/status"
)

type statusCommand struct {
	queueFlags
	Sample time.Duration `default:"2s" help:"How long to watch a backlog to see which way it moves. At least 1s."`
	jsonFlag
}

// statusReport is all that status tells. A part that a handler's package knows,
// such as migrations, is a field here, filled in Run, and a section below.
type statusReport struct {
	status.Report
	Migrations []migrate.Run `json:"migrations"`
}

func (r statusReport) sections() []func(*terminal.Output) error {
	return []func(*terminal.Output) error{r.printQueues, r.printDead, r.printPauses, r.printMigrations, r.printSchedules}
}

func (*statusCommand) Help() string {
	return `Depth counts messages, and one message may hold many jobs.

Examples:

	stoker status
	stoker status --sample 10s --json`
}

func (c *statusCommand) Validate() error {
	if c.Sample < time.Second {
		return errors.New("--sample must be at least 1s, or an idle worker could be taken for none")
	}
	return nil
}

func (c *statusCommand) Run(ctx context.Context, a *app) error {
	account, err := a.account()
	if err != nil {
		return err
	}
	var r statusReport
	if r.Report, err = status.Take(ctx, account, append(slices.Clone(c.Queue), c.BulkQueue), c.Sample); err != nil {
		return err
	}
	if r.Migrations, err = recentMigrations(ctx, account); err != nil {
		return err
	}
	if c.JSON {
		return a.JSON(r)
	}
	a.Printf("Account: %s", r.Account)
	for _, section := range r.sections() {
		if err := section(a.Output); err != nil {
			return err
		}
	}
	return nil
}

func (r statusReport) printQueues(out *terminal.Output) error {
	out.Printf("")
	table := out.Table("QUEUE", "DEPTH", "OLDEST", "STATE")
	for _, q := range r.Queues {
		oldest := ""
		if !q.Oldest.IsZero() {
			oldest = terminal.Duration(q.Age())
		}
		table.Row(q.Queue, q.Depth, oldest, q.Why)
	}
	err := table.Flush()
	for _, q := range r.Queues {
		if q.Warning != "" {
			out.Printf("\nWarning: %s.", q.Warning)
		}
	}
	return err
}

func (r statusReport) printDead(out *terminal.Output) error {
	switch r.Dead {
	case 0:
		out.Printf("\nDead letters: none")
	case status.MaxDead:
		out.Printf("\nDead letters: %d or more; see `stoker dead list`", r.Dead)
	default:
		out.Printf("\nDead letters: %d; see `stoker dead list`", r.Dead)
	}
	return nil
}

func (r statusReport) printPauses(out *terminal.Output) error {
	if len(r.Pauses) == 0 {
		out.Printf("Paused: nothing")
	}
	for _, p := range r.Pauses {
		out.Printf("Paused: %s, since %s", p, terminal.Time(p.Since))
	}
	return nil
}

func (r statusReport) printSchedules(out *terminal.Output) error {
	if len(r.Schedules) == 0 {
		out.Printf("Schedules: none; a worker records its own when it starts")
		return nil
	}
	out.Printf("")
	table := out.Table("SCHEDULE", "CRON", "LAST", "NEXT")
	for _, s := range r.Schedules {
		next := terminal.Time(s.Next)
		if late := r.Queues[0].Now.Sub(s.Next); late > time.Minute {
			next += " (" + terminal.Duration(late) + " overdue; is a worker running?)"
		}
		table.Row(s.Type, s.Cron, terminal.Time(s.Last), next)
	}
	return table.Flush()
}
