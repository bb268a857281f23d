package deploy

import (
	"os"
	"testing"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"
)

const (
	alertsFile    = "helm/monitoring/alerts.yaml"
	dashboardFile = "helm/monitoring/dashboard.json"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func fromJSON[T any](t *testing.T, text string) (v T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), &v, json.MatchCaseInsensitiveNames(true)))
	return v
}

func fromYAML[T any](t *testing.T, text string) (v T) {
	t.Helper()
	check(t, yaml.Unmarshal([]byte(text), &v))
	return v
}

type alert struct {
	Alert, Expr string
	Annotations map[string]string
}

func alerts(t *testing.T) (all []alert) {
	t.Helper()
	for _, group := range fromYAML[struct{ Groups []struct{ Rules []alert } }](t, read(t, alertsFile)).Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatalf("%s has no rules", alertsFile)
	}
	return all
}
