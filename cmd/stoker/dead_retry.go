package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/stokerhq/stoker/internal/terminal"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker/dead"
)

const (
	lettersAtOnce = 1000

	// letterBytesAtOnce counts a body that is not yet loaded as the largest possible.
	letterBytesAtOnce = 4 * jobs.MaxPayload
)

// deadSelection names the letters to retry or discard.
type deadSelection struct {
	IDs []string `arg:"" optional:"" name:"id" help:"Jobs' ids, or letters' keys."`
	deadFilterFlags
	All bool `help:"Every letter that the filters, if any, admit."`
}

// check lets a variable narrow a choice, but not make one that cannot be undone.
func (s deadSelection) check(env *environment, final bool) error {
	switch {
	case len(s.IDs) > 0 && s.All && env.onCommandLine("all"):
		return usagef("give ids or --all, not both")
	case len(s.IDs) > 0:
	case !s.All && s.deadFilterFlags == deadFilterFlags{}:
		return usagef("name the letters: by id, with --tenant, --type or --reason, or with --all")
	case final && !s.typed(env):
		return usagef("this cannot be undone, so variables alone do not choose the letters; give ids, a filter or --all on the command line")
	}
	return usage(checkTenantFilter(s.Tenant))
}

func (s deadSelection) typed(env *environment) bool {
	return s.All && env.onCommandLine("all") || s.Tenant != "" && env.onCommandLine("tenant") ||
		s.Type != "" && env.onCommandLine("type") || s.Reason != "" && env.onCommandLine("reason")
}

type letterKey struct{ tenant, key string }

// letters yields those that are there now, each once. A retried job that dies
// again meanwhile would otherwise turn up further on in the list, without end.
func (s deadSelection) letters(ctx context.Context, store *dead.Store) (_ iter.Seq2[*dead.Letter, error], n int, _ error) {
	chosen, source := map[letterKey]bool{}, store.List(ctx, s.filter())
	var named []*dead.Letter
	for _, id := range s.IDs {
		found, err := findLetters(ctx, store, s.filter(), id)
		if err != nil {
			return nil, 0, fmt.Errorf("%w; nothing was changed", err)
		}
		named = append(named, found...)
	}
	brief := s.filter()
	brief.Brief = true
	census := store.List(ctx, brief)
	if len(s.IDs) > 0 {
		source = func(yield func(*dead.Letter, error) bool) {
			for i := 0; i < len(named) && yield(named[i], nil); i++ {
			}
		}
		census = source
	}
	for l, err := range census {
		if err != nil {
			return nil, 0, err
		}
		chosen[letterKey{l.Tenant, l.Key}] = true
	}
	return func(yield func(*dead.Letter, error) bool) {
		for l, err := range source {
			if err != nil {
				yield(nil, err)
				return
			}
			key := letterKey{l.Tenant, l.Key}
			due := chosen[key]
			if delete(chosen, key); due && !yield(l, nil) || len(chosen) == 0 {
				return
			}
		}
	}, len(chosen), nil
}

// each calls do on the chosen letters, a batch at a time, and says what it did.
func (s deadSelection) each(ctx context.Context, a *app, did string, do func(*dead.Store, []*dead.Letter) error) error {
	account, err := a.account()
	if err != nil {
		return err
	}
	store := dead.New(account)
	letters, total, err := s.letters(ctx, store)
	if err != nil {
		return err
	}
	var (
		batch      []*dead.Letter
		size, done int
		failures   error // of single letters, which do not stop the others
	)
	bar := a.Progress("dead letters", total)
	flush := func() error {
		err := do(store, batch)
		if errors.Is(err, storage.ErrUnavailable) || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
		done, batch, size, failures = done+len(batch), nil, 0, errors.Join(failures, err)
		bar.Set(done)
		return nil
	}
	for l, failure := range letters {
		if err = failure; err == nil {
			batch, size = append(batch, l), size+cmp.Or(len(l.Body), jobs.MaxPayload)
			if len(batch) == lettersAtOnce || size >= letterBytesAtOnce {
				err = flush()
			}
		}
		if err != nil {
			break
		}
	}
	if err == nil {
		err = flush()
	}
	if bar.Clear(); err != nil {
		return fmt.Errorf("stopped after %d of %s; run it again for the rest: %w", done, terminal.Count(total, "letter"), errors.Join(failures, err))
	} else if failures != nil {
		return fmt.Errorf("went through %s, but:\n%w", terminal.Count(done, "letter"), failures)
	}
	a.Printf("%s %s.", did, terminal.Count(done, "dead letter"))
	return nil
}

type deadRetryCommand struct {
	deadSelection
	Restamp bool `loud:"" help:"Send each as a new job, with a new id and the time now. It then wins over edits made since."`
}

func (*deadRetryCommand) Help() string {
	return `Each letter is sent once. A job that fails again becomes a dead letter again.

Examples:

	stoker dead retry 0199c82c-5b1e-7a34-9d02-6f1c0e8a41b7
	stoker dead retry --reason expired --restamp
	stoker dead retry --all`
}

func (c *deadRetryCommand) Run(ctx context.Context, a *app) error {
	if err := c.check(a.env, c.Restamp); err != nil {
		return err
	}
	return c.each(ctx, a, "Retried", func(store *dead.Store, letters []*dead.Letter) error {
		return store.Retry(ctx, c.Restamp, letters...)
	})
}

type deadDiscardCommand struct{ deadSelection }

func (*deadDiscardCommand) Help() string {
	return `To keep a copy, save the output of "stoker dead list --json" first.

Examples:

	stoker dead discard 0199c82c-5b1e-7a34-9d02-6f1c0e8a41b7
	stoker dead discard --tenant north_gallery --reason conflict`
}

func (c *deadDiscardCommand) Run(ctx context.Context, a *app) error {
	if err := c.check(a.env, true); err != nil {
		return err
	}
	return c.each(ctx, a, "Discarded", func(store *dead.Store, letters []*dead.Letter) error {
		return store.Discard(ctx, letters...)
	})
}
