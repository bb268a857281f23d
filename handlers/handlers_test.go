package handlers_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stokerhq/stoker/handlers"
	"github.com/stokerhq/stoker/handlers/oc"
	"github.com/stokerhq/stoker/internal/control"
	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/worker"
)

func TestMain(m *testing.M) { rig.Main(m) }

// harness starts each worker with cfg as it is then.
func harness(t *testing.T, cfg *handlers.Config) *handlertest.Harness {
	t.Helper()
	return handlertest.New(t, func(w *worker.Worker) error { return handlers.Register(w, *cfg) })
}

// forgetReplicas spares a test the half minute for which a stopped worker still counts as live.
func forgetReplicas(t *testing.T, h *handlertest.Harness) {
	t.Helper()
	for row, err := range h.Storage.Table(ledger.Table).Scan(t.Context(), ledger.Replicas.Query()) {
		h.Check(err)
		_, err = ledger.Replicas.In(h.Storage).Commit(t.Context(), storage.Delete(row))
		h.Check(err)
	}
}

func awaitSchedules(t *testing.T, h *handlertest.Harness, want map[string]string) {
	t.Helper()
	forgetReplicas(t, h)
	defer h.Start(h.Proxy)()
	rig.Eventually(t, "the schedules", func() bool {
		recorded, err := control.New(h.Storage).Schedules(t.Context(), jobs.BulkQueue)
		h.Check(err)
		got := map[string]string{}
		for _, s := range recorded {
			got[s.Type] = s.Cron
		}
		return maps.Equal(got, want)
	})
}

func TestAWorkerChangesOnlyTheSchedulesOfItsModules(t *testing.T) {
	t.Parallel()
	var cfg handlers.Config
	h := harness(t, &cfg)
	want := map[string]string{
		"ledger.prune": handlers.DefaultSchedules().LedgerPrune, "media.reconcile": handlers.DefaultSchedules().MediaReconcile, "oc.reclaim": handlers.DefaultSchedules().OCReclaim,
	}
	awaitSchedules(t, h, want)

	cfg = handlers.Config{Modules: []string{handlers.OC}, Schedules: handlers.Schedules{MediaReconcile: "off", OCReconcile: "@yearly", OCExport: "@monthly"}}
	want["oc.reconcile"], want["oc.export"] = "@yearly", "@monthly"
	awaitSchedules(t, h, want)

	cfg = handlers.Config{Modules: []string{handlers.CMS}, Schedules: handlers.Schedules{LedgerPrune: "off", MediaReconcile: "@weekly"}}
	want["media.reconcile"] = "@weekly"
	delete(want, "ledger.prune")
	awaitSchedules(t, h, want)
}

func TestPruningWithOnlyTheOCModuleTouchesNothingOfTheCMS(t *testing.T) {
	t.Parallel()
	var cfg handlers.Config
	h := harness(t, &cfg)
	const path = "north/Page/1/sun.png"
	h.Upload(path, handlertest.PNG(1, 1))
	h.Send(jobs.Delete{Item: jobs.Item{Tenant: "north", Type: "Page", ID: "1"}})
	h.Do(jobs.MediaDelete{Media: jobs.Media{Tenant: "north", Path: path}})

	forgetReplicas(t, h)
	cfg.Modules = []string{handlers.OC}
	h.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if slices.Contains([]string{"ContentItems", "Counters", "FormSubmissions", "MediaIndex", "media", "stoker-trash"}, c.Resource) {
			t.Errorf("the call %s is on the CMS", c)
		}
		return forward()
	})
	if result := h.Do(jobs.LedgerPrune{}); result.Outcome != jobs.Applied {
		t.Errorf("the prune ended as %+v", result)
	}
	if result := h.Do(jobs.MediaReconcile{}); result.Outcome != jobs.Dead {
		t.Errorf("a job of the CMS ended as %+v", result)
	}
}

func TestAWrongConfigIsRefusedByName(t *testing.T) {
	account, err := storage.Open(storage.Config{ConnectionString: rig.New(t).Direct})
	if err != nil {
		t.Fatal(err)
	}
	defer account.Close()
	for want, cfg := range map[string]handlers.Config{
		`"shop"`:       {Modules: []string{"shop"}},
		"ledger.prune": {Schedules: handlers.Schedules{LedgerPrune: "nightly"}},
		"oc.export":    {Schedules: handlers.Schedules{OCExport: "61 * * * *"}},
		`"no-dashes"`:  {OC: oc.Config{Table: "no-dashes"}},
	} {
		w, err := worker.New(worker.Config{Account: account})
		if err != nil {
			t.Fatal(err)
		}
		if err := handlers.Register(w, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want an error that names %s", err, want)
		}
	}
}
