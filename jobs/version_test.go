package jobs_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
)

func TestVersionsOrderByTimeThenPlaceThenID(t *testing.T) {
	ascending := []jobs.Version{{}, {Nanos: 1, Place: 9, ID: "z"}, {Nanos: 2}, {Nanos: 2, ID: "y"}, {Nanos: 2, Place: 1, ID: "a"}, {Nanos: 2, Place: 1, ID: "b"}}
	for i, v := range ascending {
		for j, w := range ascending {
			if v.After(w) != (i > j) || (v.Compare(w) == 0) != (i == j) {
				t.Errorf("%+v and %+v are out of order", v, w)
			}
		}
	}
}

func TestAJobSentAgainIsNotAfterItself(t *testing.T) {
	first, again := jobs.Version{Nanos: 1, ID: "a"}, jobs.Version{Nanos: 2, Place: 3, ID: "a"}
	same(t, "same, after", []bool{again.Same(first), again.After(first)}, []bool{true, false})
	same(t, "writes that no job made", jobs.At(time.Unix(1, 0)).Same(jobs.At(time.Unix(1, 0))), false)
}

func TestStampsAscendFasterThanTheClockTicks(t *testing.T) {
	var clock wire.Clock
	var last wire.Envelope
	for range 10_000 {
		var e wire.Envelope
		if clock.Complete(&e); e.ID <= last.ID || !e.Time.After(last.Time) {
			t.Fatalf("%s at %s follows %s at %s", e.ID, e.Time, last.ID, last.Time)
		}
		last = e
	}
}

func TestRestampChangesOnlyTheIDAndTime(t *testing.T) {
	const data = `{"z":9007199254740993,"a":"\ud83d\u00e9"}`
	old := envelopeOf(t, `{"id":"1","time":"2001-01-01T00:00:00Z","type":"a","source":"cms","data":`+data+`}`)
	body, err := wire.Restamp(old.Body, "2", old.Time.AddDate(1, 0, 0))
	noError(t, err)
	e := envelopeOf(t, string(body))
	if e.ID != "2" || !e.Time.After(old.Time) || string(e.Data) != data || !strings.Contains(string(body), `"source":"cms"`) {
		t.Errorf("restamped as %s", body)
	}
}
