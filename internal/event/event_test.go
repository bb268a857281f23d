package event

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stokerhq/stoker/internal/batcher"
	"github.com/stokerhq/stoker/internal/wire"
)

func TestOnlyLoopbackMayBePlainHTTP(t *testing.T) {
	for text, valid := range map[string]bool{
		"https://example.com/a?b=c": true, "http://localhost:3000": true, "http://[::1]/a": true,
		"http://example.com": false, "http://localhost.example.com": false, "http://localhost@example.com": false,
		"example.com/a": false, "https://": false, "https://example.com:99999": false, "": false,
	} {
		if _, err := parseURL(text); (err == nil) != valid {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestEveryDeliveryFitsAMessageAndSoDoesItsArray(t *testing.T) {
	var events []Event
	for i := range 2000 {
		data := map[string]string{"id": strings.Repeat("é\x01", i/1000*i%1500)}
		events = append(events, Event{Type: ContentSaved, Tenant: strconv.Itoa(i % 3), Key: strconv.Itoa(i), Data: data})
	}
	deliveries, err := deliveriesOf(events)
	if err != nil {
		t.Fatal(err)
	}
	total := 0
	for _, d := range deliveries {
		total += len(d.Events)
		body, bodyErr := d.encode()
		array, arrayErr := encodeArray("/stoker/"+strings.Repeat("a", 24), d.Events)
		if err := errors.Join(d.Validate(), bodyErr, arrayErr); err != nil || max(len(body), len(array)) > wire.MaxPackBytes {
			t.Fatalf("%d events make a job of %d bytes and an array of %d: %v", len(d.Events), len(body), len(array), err)
		}
	}
	if total != len(events) {
		t.Errorf("the deliveries hold %d of %d events", total, len(events))
	}
}

func TestEventsWaitOnlyBrieflyForAReceiverThatHasAllItsRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer := make(chan struct{})
		defer close(answer)
		r := &Receiver{Name: "slow"}
		r.requests = batcher.Batcher[Record]{Send: func([]Record) error { <-answer; return nil }, EagerCalls: 1, MaxCalls: 1}
		r.requests.Add(batcher.NewTicket(0, Record{}))

		if err := r.deliver(t.Context(), []Record{{}}); !errors.Is(err, ErrBusy) {
			t.Errorf("while it works: got %v, want it busy", err)
		}
		r.noteRequest(errors.New("it hangs"))
		if err := r.deliver(t.Context(), []Record{{}}); err == nil || errors.Is(err, ErrBusy) {
			t.Errorf("while it fails: got %v, want a failed try", err)
		}
	})
}
