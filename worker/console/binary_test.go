package console

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stokerhq/stoker/jobs"
)

func TestStokerRunServesTheConsoleWithAPanelForEachModuleAndLogsNoToken(t *testing.T) {
	f := newFixture(t, Config{Token: testToken})
	run := f.Command("run", "--listen", "127.0.0.1:0", "--modules", "oc", "--log-level", "debug").WithEnv("STOKER_CONSOLE_TOKEN=" + testToken).Start()
	_, err := jobs.NewProducer(f.direct, jobs.DefaultQueue).Do(f.t.Context(), jobs.OCReserve{
		Component: jobs.Component{Name: "header", Version: "1.0.0"}, Token: "publisher", Publication: jobs.Publication{PublishDate: 1.7e12},
	})
	f.check(err)
	f.url = "http://" + regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(run.Log())[1]

	f.wantStatus(http.StatusUnauthorized, "/api/state")
	f.wantStatus(http.StatusOK, "/healthz")
	s := f.until("the reservation", func(s state) bool { return len(s.Reservations.Items) == 1 })
	if r := s.Reservations.Items[0]; r.Name != "header" || r.Version != "1.0.0" || s.Migrations != nil {
		t.Errorf("reservation %+v, migrations %+v", r, s.Migrations)
	}
	if strings.Contains(run.Log(), testToken) {
		t.Error("the token is in the log")
	}
}
