package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/doctor"
	"github.com/stokerhq/stoker/internal/event"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/test/receiver"
	"github.com/stokerhq/stoker/test/rig"
)

func TestDevPrintsEachEventAsALine(t *testing.T) {
	f := newFixture(t)
	dev := startDev(f, "--print-events", "--azurite-port", "0", "--data-dir", t.TempDir())
	save := jobs.Save{Item: jobs.Item{Tenant: "south", Type: "Page", ID: "home"}, Fields: jobs.Fields{"title": "Home"}}
	_, err := jobs.NewProducer(dev.account, jobs.DefaultQueue).Send(t.Context(), save, jobs.WithActor("ada"))
	f.must(err)
	rig.Eventually(t, "the event of the save", func() bool {
		for line := range strings.Lines(dev.Stdout()) {
			var e receiver.Event
			isEvent := json.Unmarshal([]byte(line), &e) == nil
			if isEvent && e.Type == event.ContentSaved && e.Data["id"] == "home" && e.Data["actor"] == "ada" {
				return true
			}
		}
		return false
	})
	dev.stop(t)
}

func TestDoctorAndSetupSeeToTheQueuesOfEventsWithoutSendingAny(t *testing.T) {
	f := setUpFixture(t)
	hook := receiver.Start()
	t.Cleanup(hook.Close)
	flags := append(hook.Flags(), "--events-queue", "mine")

	missing := wantExit(t, f.Run(slices.Concat([]string{"doctor"}, flags)...), exitFailed)
	wantText(t, missing.Stdout, "queue mine", "queue "+event.DefaultQueue, "stoker setup")
	f.ok(slices.Concat([]string{"setup"}, flags)...)
	sound := f.ok(slices.Concat([]string{"doctor", "--json"}, flags)...)
	wantNoText(t, sound.Stdout+sound.Stderr, string(doctor.Warn), string(doctor.Fail), receiver.Secret)

	// The queue is a consumer's own, which would take a leftover probe for events.
	if messages, requests := f.depth("mine"), len(hook.Accepted())+hook.Refused(); messages+requests > 0 {
		t.Errorf("the events queue holds %d messages, and the webhook got %d requests", messages, requests)
	}
}

func TestDoctorRefusesAWebhookThatTheWorkerWould(t *testing.T) {
	f := setUpFixture(t)
	result := f.Run("doctor", "--webhook", "ftp://127.0.0.1:1/hush", "--webhook-secret", receiver.Secret)
	if result.ExitCode == exitDone {
		t.Error("doctor passed")
	}
	wantText(t, result.Stderr, "must start with https://")
	wantNoText(t, result.Stderr, "hush")
}

func TestDoctorSetupAndRunRefuseAnUnknownTypeOfEvent(t *testing.T) {
	f := newFixture(t)
	for _, command := range []string{"doctor", "setup", "run"} {
		result := wantExit(t, f.Run(command, "--events-queue", "mine", "--events", "stoker.content.save"), exitUsage)
		wantText(t, result.Stderr, `no type of event "stoker.content.save"`, event.ContentSaved)
	}
}
