package api_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/stokerhq/stoker/internal/api"
	"github.com/stokerhq/stoker/internal/intake"
	"github.com/stokerhq/stoker/test/rig"
)

func TestOnlyAKnownTokenIsAccepted(t *testing.T) {
	f := setup(t)
	for _, header := range []string{"", "Bearer", "Bearer " + token[1:], "Bearer " + token + "x", "Basic " + token, token} {
		r := f.post("?access_token="+token, save("a", "A"), "Authorization", header)
		f.want(r, http.StatusUnauthorized, "--api-token")
		if r.header.Get("WWW-Authenticate") != "Bearer" {
			t.Errorf("the reply to %q has no challenge", header)
		}
	}
	if f.messagesPut() > 0 {
		t.Error("a refused request was stored")
	}
	f.want(f.post("", save("a", "A"), "Authorization", "bearer "+secondToken), http.StatusAccepted)
}

func TestInvalidJobsAreAllNamedAndNothingIsStored(t *testing.T) {
	f := setup(t)
	wanted := map[string]string{
		`{"type":"content.save","data":{"tenant":"north","type":"Page","id":"a","fields":{"og:image":1}}}`: "og:image",
		`{"type":"content.delete","data":{"tenant":"north","type":"Page"}}`:                                `"id"`,
		`{"type":"content.sav"}`:                               "content.sav",
		`{"time":"2199-01-01T00:00:00Z",` + save("a", "A")[1:]: "clock",
		`{"time":"noon",` + save("a", "A")[1:]:                 `"time"`,
		`7`:                                                    "must be an object",
	}
	request := []string{save("good", "G")}
	for job := range wanted {
		request = append(request, job)
	}
	r := f.post(patiently, pack(request...))
	f.want(r, http.StatusBadRequest)
	var problem api.Problem
	f.check(json.Unmarshal([]byte(r.body), &problem))
	for _, bad := range problem.Jobs {
		if cause, ok := wanted[request[bad.Index]]; !ok || !strings.Contains(bad.Error, cause) {
			t.Errorf("%s is refused with %q", request[bad.Index], bad.Error)
		}
	}
	if len(problem.Jobs) != len(wanted) || f.messagesPut() > 0 {
		t.Errorf("%d of %d jobs are named, and %d messages were stored", len(problem.Jobs), len(wanted), f.messagesPut())
	}
}

func TestARequestPastALimitIsRefusedWithItsCause(t *testing.T) {
	f := setup(t)
	job := save("a", "A")
	many := func(n int) string { return pack(slices.Repeat([]string{job}, n)...) }
	padded := job + strings.Repeat(" ", api.MaxBody)
	for _, c := range []struct {
		response
		status int
		cause  string
	}{
		{f.post("", ""), http.StatusBadRequest, "JSON"},
		{f.post("", job+job), http.StatusBadRequest, "one array"},
		{f.post("", strings.Repeat("[", 100_000)), http.StatusBadRequest, "depth"},
		{f.post("?wait=61s", job), http.StatusBadRequest, "60s"},
		{f.post("?wait=-1s", job), http.StatusBadRequest, "wait"},
		{f.post("?wait=10", job), http.StatusBadRequest, "such as 10s"},
		{f.post("?queue=other", job), http.StatusBadRequest, "other"},
		{f.post("", many(api.MaxJobs+1)), http.StatusRequestEntityTooLarge, "5000 jobs"},
		{f.post("", many(4*api.MaxJobs)), http.StatusRequestEntityTooLarge, "5000 jobs"},
		{f.post("", padded), http.StatusRequestEntityTooLarge, "bytes"},
		{f.send(http.MethodPost, "", io.MultiReader(strings.NewReader(padded))), http.StatusRequestEntityTooLarge, "bytes"}, // of no stated length
		{f.send(http.MethodGet, "", nil), http.StatusMethodNotAllowed, "POST"},
		{f.post("/more", job), http.StatusNotFound, api.Path},
	} {
		f.want(c.response, c.status, c.cause)
	}
	if f.messagesPut() > 0 {
		t.Error("a refused request was stored")
	}
	f.want(f.post(patiently, padded[:api.MaxBody]), http.StatusOK)
	f.want(f.post(patiently, "[]"), http.StatusOK, "[]")
}

func TestSlowSendersHoldUpNobody(t *testing.T) {
	f := setup(t)
	const stalled = api.MaxRequests + 10
	for range stalled {
		conn, err := net.Dial("tcp", f.address)
		f.check(err)
		defer conn.Close()
		_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: stoker\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n[", api.Path, token, api.MaxBody)
		f.check(err)
	}
	rig.Eventually(t, "the slow requests", func() bool { return f.metric("stoker_api_open_requests") == stalled })
	f.want(f.post(patiently, save("a", "A")+strings.Repeat(" ", 1<<20)), http.StatusOK)
}

func TestAFullWorkerRefusesThoseWhoWouldWaitAndQueuesTheOthers(t *testing.T) {
	register, open := gated()
	f := setup(t, register)
	defer open()
	heavy := fmt.Sprintf(`{"type":"test.slow","data":{"padding":%q}}`, strings.Repeat("x", 40_000))
	rig.Eventually(t, "a refusal", func() bool {
		return f.post("?wait=1ms", pack(slices.Repeat([]string{heavy}, 5)...)).status == http.StatusTooManyRequests
	})
	stored := f.messagesPut()
	f.want(f.post(patiently, save("refused", "R")), http.StatusTooManyRequests, "use the queue")
	if f.messagesPut() != stored {
		t.Error("a refused request was stored")
	}
	f.want(f.post("", save("queued", "Q")), http.StatusAccepted)
	open()
	f.awaitEmpty()
	if f.title("queued") != "Q" || f.title("refused") != "" {
		t.Error("the wrong saves were applied")
	}
}

func TestAPatchThatUnsetsTooManyFieldsIsRefusedBeforeTheyAreDecoded(t *testing.T) {
	f := setup(t)
	unsetting := func(n int) string {
		return `{"type":"content.patch","data":{"tenant":"north","type":"Page","id":"a","unset":[` + strings.Repeat(`"a",`, n-1) + `"a"]}}`
	}
	f.want(f.post("", unsetting(10_001)), http.StatusBadRequest, "data.unset has over 10000 items")
	f.want(f.post("", unsetting(10_000)), http.StatusAccepted)
}

func TestJobsPastTheLimitOfThoseBeingStoredGet429(t *testing.T) {
	t.Parallel()
	entered := make(chan struct{})
	proceed := make(chan struct{})
	defer close(proceed)
	stuck := func(context.Context, intake.Request) (*intake.Ticket, error) {
		entered <- struct{}{}
		<-proceed
		return nil, errors.New("the queue is out")
	}
	f := &fixture{t: t, client: &http.Client{Transport: &http.Transport{}}}
	server, err := api.New(api.Config{Submit: stuck, Tokens: []string{token}, Logger: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry()})
	f.check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	f.address = listener.Addr().String()
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	var replies []<-chan response
	for range 2 {
		replies = append(replies, f.postLater(pack(slices.Repeat([]string{"{}"}, api.MaxJobs)...)))
		<-entered
	}
	f.want(f.post("", save("a", "A")), http.StatusTooManyRequests, "use the queue")
	for range replies {
		proceed <- struct{}{}
	}
	for _, replied := range replies {
		f.want(<-replied, http.StatusServiceUnavailable)
	}
}

func TestRequestsPastTheLimitOfConcurrentOnesGet429(t *testing.T) {
	f := setup(t)
	var replies []<-chan response
	// Jobs that are parked take no room in the worker, so only their requests count.
	for i := range api.MaxRequests {
		replies = append(replies, f.postLater(`{"runAt":"`+tomorrow()+`",`+save(fmt.Sprint(i), "T")[1:]))
		if i%128 == 127 {
			rig.Eventually(t, "the requests so far", func() bool { return f.metric("stoker_api_jobs_total") == float64(i+1) })
			f.awaitEmpty()
		}
	}
	f.want(f.post("", save("a", "A")), http.StatusTooManyRequests, "1024 requests")
	f.stop()
	for _, reply := range replies {
		f.want(<-reply, http.StatusAccepted)
	}
}

func tomorrow() string { return time.Now().Add(24 * time.Hour).Format(time.RFC3339) }
