//go:build deploy

package deploy

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/stokerhq/stoker/test/rig"
)

func TestTheRulesAreValidAndPassTheirUnitTests(t *testing.T) {
	succeed(t, tool(t, "promtool", "check", "rules", "--lint-fatal", alertsFile))
	succeed(t, tool(t, "promtool", "test", "rules", "testdata/alerts_test.yaml"))
}

func TestEveryQueryFindsDataOnABusyWorker(t *testing.T) {
	busy := startBusyWorker(t)
	prometheus := startPrometheus(t, busy.address)

	pending := slices.Concat(dashboardQueries(t), alertSelectors(t))
	t.Cleanup(func() {
		if len(pending) > 0 {
			t.Errorf("no data for:\n%s", strings.Join(pending, "\n"))
		}
	})
	pace := time.Tick(time.Second / 4) // a flood would only slow Azurite down
	rig.Eventually(t, "every query to find data", func() bool {
		<-pace
		busy.feed()
		pending = slices.DeleteFunc(pending, func(query string) bool { return findsData(t, prometheus, query) })
		return len(pending) == 0
	})

	_, scrape := get(t, "http://"+busy.address+"/metrics")
	t.Run("promtool accepts the metrics", func(t *testing.T) {
		succeed(t, tool(t, "promtool", "check", "metrics").WithStdin(scrape))
	})
	t.Run("the manual has their types and labels", func(t *testing.T) {
		if diff := cmp.Diff(scrapedMetrics(t, scrape), documentedMetrics(t)); diff != "" {
			t.Errorf("metrics (-scraped +in docs/metrics.md):\n%s", diff)
		}
	})
}

// startPrometheus runs Compose's configuration against a worker, and returns its address.
func startPrometheus(t *testing.T, worker string) string {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, "alerts.yaml", read(t, alertsFile))
	config := write(t, dir, "prometheus.yaml", replace(t, read(t, "compose/prometheus.yaml"), "stoker:9464", worker))
	succeed(t, tool(t, "promtool", "check", "config", config))
	server := tool(t, "prometheus", "--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", anyPort).Start()
	return awaitReady(t, server, "/-/ready")
}

// dashboardQueries has Grafana's variables filled in.
func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	type panel struct {
		Type, Title string
		Targets     []struct{ Expr string }
	}
	variables := strings.NewReplacer("$job", "stoker", "$__rate_interval", "1m")
	for _, p := range fromJSON[struct{ Panels []panel }](t, read(t, dashboardFile)).Panels {
		if p.Type != "row" && len(p.Targets) == 0 {
			t.Errorf("the panel %q has no query", p.Title)
		}
		for _, target := range p.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	return queries
}

// alertSelectors are what the rules read. Their unit tests make up their own
// series, and would pass with a name or a label that no worker has.
func alertSelectors(t *testing.T) (selectors []string) {
	t.Helper()
	selector := regexp.MustCompile(`stoker_\w+(\{[^}]*\})?`)
	for _, a := range alerts(t) {
		selectors = append(selectors, selector.FindAllString(a.Expr, -1)...)
	}
	return selectors
}

func findsData(t *testing.T, prometheus, query string) bool {
	t.Helper()
	status, body := get(t, "http://"+prometheus+"/api/v1/query?query="+url.QueryEscape(query))
	if status != http.StatusOK {
		t.Fatalf("%s: %d %s", query, status, body)
	}
	samples, _ := at(fromJSON[any](t, body), "data/result").([]any)
	return slices.ContainsFunc(samples, func(sample any) bool { return at(sample, "value/1") != "NaN" })
}

func scrapedMetrics(t *testing.T, scrape string) map[string]metric {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(scrape))
	check(t, err)
	metrics := map[string]metric{}
	for name, family := range families {
		labels := map[string]bool{}
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels[label.GetName()] = true
		}
		if strings.HasPrefix(name, "stoker_") {
			metrics[name] = metric{strings.ToLower(family.GetType().String()), slices.Sorted(maps.Keys(labels))}
		}
	}
	return metrics
}
