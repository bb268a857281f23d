package main

import (
	"testing"

	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/worker/workertest"
)

func TestARepeatedYesDoesNotUndoANo(t *testing.T) {
	h := workertest.New(t, register)
	yes := Consent{Tenant: "north_gallery", Email: "reader@example.com", Subscribed: true}
	no := Consent{Tenant: "north_gallery", Email: "Reader@example.com"}
	for _, result := range h.DoAll(yes, no) {
		if result.Outcome != jobs.Applied {
			t.Fatalf("got %+v", result)
		}
	}
	h.Redeliver()

	row, err := h.Account.Table(subscribersTable).Partition("north_gallery").Get(t.Context(), yes.key())
	if err != nil || row.Props["subscribed"] != storage.Bool(false) {
		t.Errorf("got %+v, %v", row, err)
	}
}
