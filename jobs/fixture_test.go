package jobs_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stokerhq/stoker/internal/jobtype"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// stamped returns a job with an id and a time.
func stamped(kind, data string) string {
	return `{"id":"1","time":"2027-01-01T10:00:00Z","type":"` + kind + `","data":` + data + `}`
}

func saveOf(fields string) string {
	return stamped("content.save", `{"tenant":"t","type":"Page","id":"p","fields":`+fields+`}`)
}

func envelopeOf(t testing.TB, job string) *wire.Envelope {
	t.Helper()
	pack, err := wire.Unpack([]byte(job))
	if err != nil || len(pack) != 1 {
		t.Fatalf("%.200s unpacks to %d jobs and the error %v", job, len(pack), err)
	}
	return pack[0]
}

func argsOf(t testing.TB, job string) jobs.Args {
	t.Helper()
	args, err := jobtype.Builtin().Decode(envelopeOf(t, job))
	noError(t, err)
	return args
}

func problemOf(t testing.TB, job string) error {
	t.Helper()
	_, err := jobtype.Builtin().Decode(envelopeOf(t, job))
	return err
}

// queueRig is a producer, through the proxy, and its account without it.
type queueRig struct {
	*rig.Account
	direct   *storage.Account
	producer *jobs.Producer
}

func newQueueRig(t *testing.T) *queueRig {
	t.Helper()
	r := &queueRig{Account: rig.New(t)}
	r.direct = openAccount(t, r.Direct)
	_, err := r.direct.Create(t.Context(), slices.Concat(
		storage.Queues(jobs.DefaultQueue), storage.Containers(wire.PayloadContainer), storage.Tables(result.Table)))
	noError(t, err)
	r.producer = jobs.NewProducer(openAccount(t, r.ConnectionString()), jobs.DefaultQueue)
	return r
}

func openAccount(t *testing.T, connection string) *storage.Account {
	t.Helper()
	return rig.Open(t, storage.Config{ConnectionString: connection, RetryBudget: rig.Patience})
}

// take empties the queue, as a worker would, and returns the JSON of each message.
func (r *queueRig) take(t *testing.T) (messages []wire.Message) {
	t.Helper()
	for {
		batch, err := messaging.Open(r.direct, jobs.DefaultQueue).Receive(t.Context(), messaging.MaxReceive, rig.Patience)
		noError(t, err)
		if len(batch) == 0 {
			return messages
		}
		for _, raw := range batch {
			if raw.HasTTL() {
				t.Errorf("a message expires at %s", raw.Expires)
			}
			m, err := wire.ParseMessage(raw.Text)
			noError(t, err)
			if m.Note.Payload != "" {
				_, err = m.Load(t.Context(), r.direct)
				noError(t, err)
			}
			messages = append(messages, m)
		}
	}
}

func unpackAll(t *testing.T, messages []wire.Message) (all []*wire.Envelope) {
	t.Helper()
	for _, m := range messages {
		pack, err := wire.Unpack(m.Jobs)
		noError(t, err)
		all = append(all, pack...)
	}
	return all
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorSays(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %.500v, want one that says %q", err, want)
	}
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%.200s (-want +got):\n%.2000s", what, diff)
	}
}
