package handlers_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/stokerhq/stoker/handlers"
	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/event"
	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/receiver"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/worker"
)

// publisher is an account whose workers send events to a receiver.
type publisher struct {
	*handlertest.Harness
	t        *testing.T
	receiver *receiver.Receiver
	events   worker.Events
	extend   func(*worker.Worker)
	seen     int
}

func newPublisher(t *testing.T) *publisher {
	t.Parallel()
	p := &publisher{t: t, receiver: receiver.Start(), extend: func(*worker.Worker) {}}
	t.Cleanup(p.receiver.Close)
	p.Harness = handlertest.New(t, func(w *worker.Worker) error { return handlers.Register(w, handlers.Config{}) })
	p.events = worker.Events{Webhooks: []string{p.receiver.URL()}, Secrets: []string{receiver.Secret}}
	return p
}

func (p *publisher) drain() {
	p.t.Helper()
	logger := slog.New(slog.NewTextHandler(p.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	w, err := worker.New(worker.Config{Account: p.Connect(p.Proxy), Drain: true, Events: p.events, Logger: logger})
	p.Check(err)
	p.Check(handlers.Register(w, handlers.Config{}))
	p.extend(w)
	ctx, cancel := context.WithTimeout(p.t.Context(), rig.Patience)
	defer cancel()
	p.Check(w.Run(ctx))
	p.Check(ctx.Err())
}

// expect drains the queues, compares the new events with those wanted, and
// returns them. Each is written as its type and then its data, in order of key.
func (p *publisher) expect(want ...string) []receiver.Event {
	p.t.Helper()
	p.drain()
	events := p.receiver.Events()[p.seen:]
	p.seen += len(events)
	var got []string
	for _, e := range events {
		if e.SpecVersion != "1.0" || e.ID == "" || e.Source == "" || e.Time.IsZero() {
			p.t.Errorf("%+v is no CloudEvent", e)
		}
		got = append(got, strings.TrimPrefix(e.Type, "stoker.")+" "+strings.TrimPrefix(fmt.Sprint(e.Data), "map"))
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, slices.Compact(got)); diff != "" {
		p.t.Fatalf("the events (-want +got):\n%s", diff)
	}
	return events
}

func (p *publisher) saveHome(id string, options ...jobs.Option) {
	save := jobs.Save{Item: jobs.Item{Tenant: "north", Type: "Page", ID: "home"}, Fields: jobs.Fields{"title": id}}
	p.Send(save, append(options, jobs.WithID(id))...)
}

func (p *publisher) putPicture(path string) {
	p.Check(blobstore.Open(p.Storage, wire.MediaContainer).Write(p.t.Context(), path, handlertest.PNG(2, 2), blobstore.Upload{}))
}

func homeEvent(change, job, actor string) string {
	return fmt.Sprintf("content.%s [actor:%s id:home job:%s tenant:north type:Page]", change, actor, job)
}

func TestAWriteIsAnnouncedAndItsRepeatHasTheSameID(t *testing.T) {
	p := newPublisher(t)
	at := time.Now()
	p.saveHome("a", jobs.WithTime(at), jobs.WithActor("ada"))
	first := p.expect(homeEvent("saved", "a", "ada"))
	p.saveHome("a", jobs.WithTime(at), jobs.WithActor("ada"))
	repeat := p.expect(homeEvent("saved", "a", "ada"))
	p.saveHome("older", jobs.WithTime(at.Add(-time.Minute)))
	p.expect()
	p.saveHome("b")
	next := p.expect(homeEvent("saved", "b", ""))
	if first[0].ID != repeat[0].ID || first[0].ID == next[0].ID {
		t.Errorf("a save, its repeat and the next save have the ids %s, %s and %s", first[0].ID, repeat[0].ID, next[0].ID)
	}
	p.Send(jobs.Delete{Item: jobs.Item{Tenant: "north", Type: "Page", ID: "home"}}, jobs.WithID("c"), jobs.WithActor("bo"))
	p.expect(homeEvent("deleted", "c", "bo"))
}

func TestARepeatThatIsSentWithAnotherTimeHasTheSameID(t *testing.T) {
	p := newPublisher(t)
	home := jobs.Item{Tenant: "north", Type: "Page", ID: "home"}
	for _, step := range []struct {
		args        jobs.Args
		job, change string
	}{
		{jobs.Save{Item: home, Fields: jobs.Fields{"title": "Home"}}, "save", "saved"},
		{jobs.Patch{Item: home, Set: jobs.Fields{"year": 2025}}, "patch", "saved"},
		{jobs.Delete{Item: home}, "delete", "deleted"},
		{jobs.Restore{Item: home}, "restore", "saved"},
	} {
		var ids []string
		for range 2 {
			p.Send(step.args, jobs.WithID(step.job), jobs.WithActor("ada"), jobs.WithTime(time.Now()))
			ids = append(ids, p.expect(homeEvent(step.change, step.job, "ada"))[0].ID)
		}
		if ids[0] != ids[1] {
			t.Errorf("the %s and its repeat were announced with the ids %q", step.job, ids)
		}
	}
}

func TestAPatchThatArrivesLateIsAnnouncedOnlyIfItChangesTheItem(t *testing.T) {
	p := newPublisher(t)
	patch := func(id string, age time.Duration, field string) {
		args := jobs.Patch{Item: jobs.Item{Tenant: "north", Type: "Page", ID: "home"}, Set: jobs.Fields{field: id}}
		p.Send(args, jobs.WithID(id), jobs.WithTime(time.Now().Add(-age)))
	}
	p.saveHome("save", jobs.WithTime(time.Now().Add(-time.Hour)))
	p.expect(homeEvent("saved", "save", ""))
	patch("latest", 0, "title")
	p.expect(homeEvent("saved", "latest", ""))
	patch("loses", time.Minute, "title")
	p.expect()
	patch("wins", time.Minute, "summary")
	p.expect(homeEvent("saved", "wins", ""))
}

func TestARestoreAnnouncesTheItemAndItsPicture(t *testing.T) {
	p := newPublisher(t)
	home := jobs.Item{Tenant: "north", Type: "Page", ID: "home"}
	picture := jobs.Media{Tenant: "north", Path: "north/Page/home/a.png"}
	const data = " [path:north/Page/home/a.png tenant:north]"
	p.putPicture(picture.Path)
	p.Send(jobs.Save{Item: home, Fields: jobs.Fields{"hero": picture.Path}}, jobs.WithID("a"))
	p.Send(jobs.MediaIndex{Media: picture})
	p.expect(homeEvent("saved", "a", ""), "media.indexed"+data)
	p.Send(jobs.Delete{Item: home}, jobs.WithID("b"))
	p.expect(homeEvent("deleted", "b", ""))
	p.Send(jobs.MediaDelete{Media: picture})
	p.expect("media.removed" + data)

	p.Send(jobs.Restore{Item: home}, jobs.WithID("c"), jobs.WithActor("ada"))
	p.expect(homeEvent("saved", "c", "ada"), "media.indexed"+data)
}

func TestAPictureIsAnnouncedIntoTheTrashAndBack(t *testing.T) {
	p := newPublisher(t)
	picture := jobs.Media{Tenant: "north", Path: "north/Page/home/a.png"}
	const data = " [path:north/Page/home/a.png tenant:north]"
	p.putPicture(picture.Path)
	p.Send(jobs.MediaIndex{Media: picture})
	first := p.expect("media.indexed" + data)
	p.Send(jobs.MediaUpdate{Media: picture, AltText: "A sunrise"})
	if described := p.expect("media.indexed" + data); described[0].ID == first[0].ID {
		t.Error("new alt text was announced as a repeat")
	}
	p.Send(jobs.MediaDelete{Media: picture})
	p.expect("media.removed" + data)
	p.Send(jobs.MediaRef{Media: picture, Delta: 1})
	p.expect("media.indexed" + data)
}

func TestVersionsAndDeadLettersAreAnnounced(t *testing.T) {
	p := newPublisher(t)
	p.Send(jobs.OCAdd{Component: jobs.Component{Name: "hero", Version: "1.0.0"}, Publication: jobs.Publication{PublishDate: 1_800_000_000_000}})
	p.Post(`{"id":"bad","type":"content.save","actor":"ada","data":{"tenant":"north"}}`)
	p.expect("job.dead [job:bad reason:invalid tenant:north type:content.save]", "oc.committed [name:hero version:1.0.0]")
	if actor := p.DeadLetters()[0].Actor; actor != "ada" {
		t.Errorf("the dead letter's actor is %q", actor)
	}
}

func TestALetterThatLandsLateIsAnnouncedThoughItsJobDoesNotDieAgain(t *testing.T) {
	p := newPublisher(t)
	var deliveries atomic.Int32
	p.extend = func(w *worker.Worker) {
		worker.Handle(w, func(context.Context, worker.Job, mailing) error {
			if deliveries.Add(1) == 1 {
				return worker.Refuse("busy", "the mail server is busy")
			}
			return nil
		})
	}
	restore := p.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Resource == dead.Table && c.Writes() && deliveries.Load() > 0 {
			return c.Fail(http.StatusForbidden, "AuthorizationFailure")
		}
		return forward()
	})
	const body = `{"id":"a","type":"acme.mail","data":{"tenant":"north"}}`
	p.Post(body)
	p.expect()
	restore()
	if letters := p.DeadLetters(); len(letters) != 0 || deliveries.Load() != 2 {
		t.Fatalf("%d deliveries left the letters %+v", deliveries.Load(), letters)
	}

	// The write that failed takes effect after all, when the notice has already looked once.
	p.Check(dead.New(p.Storage).Put(t.Context(), &dead.Letter{ID: "a", Tenant: "north", Type: "acme.mail", Reason: "busy", Body: body}))
	rig.Eventually(t, "the notice to be due", func() bool {
		moved, err := waiting.New(p.Storage).EnqueueDue(t.Context(), event.DefaultQueue)
		p.Check(err)
		return moved > 0
	})
	p.expect("job.dead [job:a reason:busy tenant:north type:acme.mail]")
}

func TestANoticeGivesUpOnALetterThatNeverCame(t *testing.T) {
	p := newPublisher(t)
	p.drain()
	queued := time.Now().Add(-2 * time.Minute).Format(time.RFC3339)
	notice := `{"id":"a","type":"events.dead","time":"` + queued + `","data":{"tenant":"north","letters":["missing"]}}`
	p.Check(messaging.Open(p.Storage, event.DefaultQueue).Send(t.Context(), notice, 0))
	p.expect()
	counts, err := waiting.New(p.Storage).Count(t.Context(), event.DefaultQueue)
	p.Check(err)
	if letters := p.DeadLetters(); len(letters) != 0 || counts.Scheduled != 0 {
		t.Errorf("%+v wait, and the dead letters are %+v", counts, letters)
	}
}

func TestAChangeIsAnnouncedOnceItsEventCanBeStored(t *testing.T) {
	p := newPublisher(t)
	p.drain()
	var refusals atomic.Int32
	p.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Operation == proxy.PutMessage && c.Resource == event.DefaultQueue && refusals.Add(1) <= 2 {
			return c.Fail(http.StatusNotFound, "QueueNotFound")
		}
		return forward()
	})
	// A repair does not find again what it has mended, so this event depends on its standby job.
	p.putPicture("north/a.png")
	p.Send(jobs.MediaReconcile{Tenant: "north"})
	p.saveHome("a")
	p.expect(homeEvent("saved", "a", ""), "media.indexed [path:north/a.png tenant:north]")
}

func TestTheEventsQueueGetsTheChosenTypes(t *testing.T) {
	p := newPublisher(t)
	p.events = worker.Events{Queue: "mine", Types: []string{event.FormSubmitted}}
	p.saveHome("a")
	receipt := p.Send(jobs.Submit{Tenant: "north", Form: "contact", Fields: jobs.Fields{"name": "Ada"}}, jobs.WithReply())
	p.drain()

	messages, err := messaging.Open(p.Storage, "mine").Peek(t.Context(), 2)
	if err != nil || len(messages) != 1 {
		t.Fatalf("got %d messages and %v, want one", len(messages), err)
	}
	array, err := base64.StdEncoding.DecodeString(messages[0].Text)
	p.Check(err)
	var events []receiver.Event
	p.Check(json.Unmarshal(array, &events))
	want := map[string]string{"tenant": "north", "form": "contact", "id": p.Wait(receipt).Value}
	if len(events) != 1 || events[0].Type != event.FormSubmitted || !cmp.Equal(events[0].Data, want) {
		t.Errorf("the queue holds %s, want one submission of %v", array, want)
	}
}

func TestADeliveryThatKeepsFailingIsADeadLetterThatCanBeRetried(t *testing.T) {
	p := newPublisher(t)
	p.events.Webhooks[0] += "/secret-path?key=secret-key"
	p.extend = func(w *worker.Worker) { p.Check(w.SetRetries(event.Delivery{}, worker.Retries{Tries: 2})) }
	p.receiver.Behave(receiver.Always(receiver.Drop))
	p.saveHome("a")
	p.expect()
	letters := p.DeadLetters()
	if len(letters) != 1 || letters[0].Tenant != "north" || strings.Contains(fmt.Sprint(*letters[0]), "secret") {
		t.Fatalf("the dead letters are %+v, want one without the URL", letters)
	}

	p.receiver.Behave(receiver.Always(http.StatusOK))
	if retry := p.Run("dead", "retry", letters[0].ID); retry.ExitCode != 0 {
		t.Fatalf("stoker dead retry: %+v", retry)
	}
	p.expect(homeEvent("saved", "a", ""))
}

func TestADrainParksTheDeliveriesOfAFailingReceiver(t *testing.T) {
	p := newPublisher(t)
	p.receiver.Behave(receiver.Always(http.StatusTemporaryRedirect))
	p.saveHome("a")
	p.expect()
	var parked []string
	for job, err := range waiting.New(p.Storage).List(t.Context(), "north") {
		p.Check(err)
		parked = append(parked, job.Type)
	}
	if !slices.Equal(parked, []string{"events.deliver"}) {
		t.Errorf("the waiting jobs are %q", parked)
	}
}

func TestASenderOfJobsCannotHaveEventsDelivered(t *testing.T) {
	p := newPublisher(t)
	p.Post(`{"id":"x","type":"events.deliver","data":{"events":[{"id":"1","type":"made.up","time":"2027-01-01T00:00:00Z","data":{}}]}}`)
	p.expect()
	if letters := p.DeadLetters(); len(letters) != 1 || letters[0].Reason != dead.Invalid {
		t.Fatalf("the dead letters are %+v", letters)
	}
	p.Post(`{"id":"y","type":"events.dead","data":{"letters":["` + p.DeadLetters()[0].Key + `"]}}`)
	p.expect("job.dead [job:y reason:invalid tenant: type:events.dead]")
}

type mailing struct {
	Tenant string `json:"tenant"`
}

func (mailing) Kind() string { return "acme.mail" }

func TestALongJobOfATeamsOwnAnnouncesEachStep(t *testing.T) {
	p := newPublisher(t)
	p.events.Types = []string{"acme.mailed"}
	var failed atomic.Bool
	p.extend = func(w *worker.Worker) {
		w.AddEventTypes("acme.mailed")
		worker.HandleLong(w, func(ctx context.Context, job worker.Job, m mailing, sent *int) (bool, error) {
			page := fmt.Sprint(*sent)
			err := worker.Announce(ctx, worker.Event{Type: "acme.mailed", Tenant: m.Tenant, Key: job.ID + page, Data: map[string]string{"page": page}})
			if err == nil && *sent == 1 && !failed.Swap(true) {
				err = errors.New("the mail server is busy")
			}
			*sent++
			return *sent == 2, err
		})
	}
	p.Send(mailing{Tenant: "north"})
	ids := map[string]bool{}
	for _, e := range p.expect("acme.mailed [page:0]", "acme.mailed [page:1]") {
		ids[e.ID] = true
	}
	if len(ids) != 2 {
		t.Errorf("two steps, one of them repeated, gave %d ids", len(ids))
	}
}
