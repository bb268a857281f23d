package api_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stokerhq/stoker/internal/api"
	"github.com/stokerhq/stoker/internal/intake"
)

// Whatever the body, the reply is JSON that names a cause or answers each job. No
// body makes the worker say that it is unavailable, since the sender would send it for ever.
func FuzzBody(f *testing.F) {
	const subject = `"subject":"/blobServices/default/containers/media/blobs/north/a.png"`
	for _, seed := range []string{
		save("home", "Welcome"),
		"\uFEFF" + pack(stamped("one", save("a", "A", `"ifNoneMatch":"*"`)), `7`, `{"type":"media.ref"}`),
		`{"type":"content.patch","runAt":"2020-01-01T00:00:00+01:00","actor":"\ud83d","data":{"tenant":"north","type":"Page","id":"a",` +
			`"set":{"seo.title":1e3},"unset":["b"],"overflow":true},"then":{"type":"job.cancel","data":{"tenant":"north","job":"one"}}}`,
		`[{"id":"e","eventType":"Microsoft.Storage.BlobCreated","eventTime":"2020-01-01T00:00:00Z",` + subject + `,"data":{}}]`,
		`{"specversion":"1.0","id":"c","type":"Microsoft.Storage.BlobDeleted","time":"2020-01-01T00:00:00Z",` + subject + `,"data":{}}`,
		`[{"id":"v","eventType":"Microsoft.EventGrid.SubscriptionValidationEvent","data":{"validationCode":"abc"}}]`,
		`{"_stoker":{"payload":"a.json"}}`, `[]`, `[{},]`, ``,
	} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	shared := start(f)
	f.Fuzz(func(t *testing.T, body string, fromEventGrid bool) {
		route := *shared
		route.t = t
		var headers []string
		if fromEventGrid {
			headers = []string{"Aeg-Event-Type", "Notification"}
		}
		r := route.post("", body, headers...)
		body = strings.TrimPrefix(body, "\uFEFF")

		switch {
		case r.status == http.StatusBadRequest:
			var problem api.Problem
			route.check(json.Unmarshal([]byte(r.body), &problem))
			if problem.Error == "" || fromEventGrid && len(problem.Jobs) > 0 {
				t.Fatalf("the refusal has no cause, or makes Event Grid drop a batch: %s", r.body)
			}
		case r.status != http.StatusOK && r.status != http.StatusAccepted || !json.Valid([]byte(body)):
			t.Fatalf("got %d: %s", r.status, r.body)
		case !strings.HasPrefix(r.body, `{"validationResponse":`):
			var sent []json.RawMessage
			if !strings.HasPrefix(strings.TrimSpace(body), "[") {
				body = pack(body)
			}
			route.check(json.Unmarshal([]byte(body), &sent))
			var answers []intake.Answer
			route.check(json.Unmarshal([]byte(r.body), &answers))
			if len(answers) != len(sent) {
				t.Fatalf("%d jobs got the answers %s", len(sent), r.body)
			}
			for _, answer := range answers {
				if !fromEventGrid && (answer.JobID == "" || answer.Time.IsZero()) {
					t.Fatalf("an answer lacks its id or time: %s", r.body)
				}
			}
		}
	})
}
