package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/stokerhq/stoker/handlers/content"
	"github.com/stokerhq/stoker/storage"
)

// Status is how a check came out.
type Status string

// Only Fail keeps Stoker from working as it should.
const (
	OK   Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Mend   string `json:"mend,omitempty"`
}

// Examine tests an account against a plan. It writes only to Stoker's own
// tables, queues and containers, and nothing that has an effect.
func Examine(ctx context.Context, account *storage.Account, plan Plan) []Finding {
	e := examination{account: account, plan: plan}
	var wg sync.WaitGroup
	schema := plan.Schema()
	reads := make([]error, len(schema))
	for i, r := range schema {
		wg.Go(func() { reads[i] = account.Check(ctx, r) })
	}
	wg.Wait()
	denied := map[storage.Kind]error{}
	for i, r := range schema {
		switch err := reads[i]; {
		case err == nil:
			e.present = append(e.present, r)
		case errors.Is(err, storage.ErrMissing):
			e.missing = append(e.missing, r)
		case !slices.Contains(plan.Worker, r): // a worker's roles rightly leave out the application's tables
		case denied[r.Kind] == nil:
			denied[r.Kind] = err
		}
	}

	var findings []Finding
	for _, kind := range []storage.Kind{storage.TableKind, storage.QueueKind, storage.BlobKind} {
		findings = append(findings, e.service(ctx, kind, denied[kind]))
	}
	return slices.Concat(findings, e.resources(len(denied) == 0), e.queues(ctx), e.containers(ctx), e.counters(ctx))
}

type examination struct {
	account *storage.Account
	plan    Plan

	// A resource that could not be read is in neither.
	present, missing storage.Schema
}

func (e examination) presentOf(kind storage.Kind) storage.Schema {
	return slices.DeleteFunc(slices.Clone(e.present), func(r storage.Resource) bool { return r.Kind != kind })
}

func (e examination) resources(allSeen bool) []Finding {
	const check, mend = "resources", "Run `stoker setup` with the same flags, and a credential that may create them."
	switch {
	case slices.ContainsFunc(e.missing, func(r storage.Resource) bool { return slices.Contains(e.plan.Worker, r) }):
		return []Finding{{check, Fail, "missing: " + e.missing.String(), mend}}
	case len(e.missing) > 0:
		return []Finding{{check, Warn, "missing, though only the application needs them: " + e.missing.String(), mend}}
	case allSeen:
		return []Finding{{check, OK, fmt.Sprintf("all %d tables, queues and containers exist", len(e.present)), ""}}
	}
	return nil
}

func (e examination) containers(ctx context.Context) (findings []Finding) {
	for _, r := range e.presentOf(storage.BlobKind) {
		want, ours := e.plan.Access(r)
		if !ours {
			continue
		}
		have, err := e.account.Container(r.Name).Access(ctx)
		f := Finding{r.String(), OK, Describe(have), ""}
		switch {
		case err != nil:
			f.Status, f.Detail, f.Mend = Warn, err.Error(), "Let the credential read the container's properties, or look at its access in the portal."
		case have == want:
		case have == storage.Private:
			f.Status, f.Detail = Warn, "private, so browsers cannot load its URLs"
			f.Mend = "Run `stoker setup`. If the account forbids public access: " + AllowPublic
		default:
			f.Status, f.Detail, f.Mend = Fail, fmt.Sprintf("%s, and must be %s", Describe(have), Describe(want)), "Run `stoker setup`."
		}
		findings = append(findings, f)
	}
	return findings
}

func (e examination) counters(ctx context.Context) []Finding {
	if e.plan.Counters == nil || !slices.Contains(e.present, storage.Tables(content.CountersTable)[0]) {
		return nil
	}
	store, err := content.NewStore(e.account, *e.plan.Counters)
	if err == nil {
		err = store.CheckCounters(ctx)
	}
	if err != nil {
		return []Finding{{"counters", Fail, err.Error(), "Give `stoker run` and `stoker doctor` the --counter flags that match the application's rows, or both will give out the same ids."}}
	}
	return []Finding{{"counters", OK, "the rows of Counters fit the --counter flags", ""}}
}
