package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/receiver"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/test/tsclient"
)

var trouble = flag.Duration("trouble", 3*time.Second, "how long the receiver of events is down, is slow, and fails at random")

// verifyScript checks signatures with the Standard Webhooks library.
const verifyScript = `
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Webhook } from "standardwebhooks";

const requests = JSON.parse(readFileSync("requests.json", "utf8"));
for (const { body, headers } of requests) {
  for (const secret of process.env.SECRETS.split(",")) {
    assert.deepEqual(new Webhook(secret).verify(body, headers), JSON.parse(body));
  }
}
console.log(requests.length);
`

// site is an account with two workers that send to a troubled and a healthy receiver.
type site struct {
	t                 *testing.T
	rig               *rig.Account
	account           *storage.Account
	troubled, healthy *receiver.Receiver
	workers           []*rig.Process // the last two are running
	saves             []string       // the ids of the items, each of which is saved once
}

const (
	secondSecret = "whsec_YW5vdGhlciBzZWNyZXQsIGZvciBhIHJvdGF0aW9uISE="
	urlToken     = "t0ken-in-the-url"
)

func TestEveryChangeIsAnnouncedToATroubledReceiverWhileWorkersAreKilled(t *testing.T) {
	t.Parallel()
	project := t.TempDir()
	var installing sync.WaitGroup
	var installErr error
	installing.Go(func() { installErr = tsclient.InstallPackages(t.Context(), project, "standardwebhooks@1") })
	defer installing.Wait()

	s := newSite(t)
	s.healthy.Behave(s.readingBack(receiver.Always(http.StatusOK)))
	for _, behavior := range []receiver.Behavior{
		receiver.Always(receiver.Drop),
		func(receiver.Request) int { time.Sleep(2 * time.Second); return http.StatusOK },
		func(receiver.Request) int { return []int{http.StatusOK, http.StatusInternalServerError}[rand.N(2)] },
	} {
		s.troubled.Behave(s.readingBack(behavior))
		s.saveAndKillFor(*trouble)
		// The trouble lasts until the writes and the other receiver have shown that they do not wait for its end.
		s.awaitEvents(s.healthy, rig.Patience)
	}
	s.troubled.Behave(receiver.Always(http.StatusOK))
	s.awaitEvents(s.troubled, rig.Patience+3**trouble)
	if s.troubled.Refused() == 0 {
		t.Error("the troubled receiver refused nothing")
	}

	requests := slices.Concat(s.troubled.Accepted(), s.healthy.Accepted())
	s.checkIDs(requests)
	s.checkLogs()
	installing.Wait()
	s.must(installErr)
	s.checkSignatures(project, requests)
}

func newSite(t *testing.T) *site {
	s := &site{t: t, rig: rig.New(t), troubled: receiver.Start(), healthy: receiver.Start()}
	var err error
	s.account, err = storage.Open(storage.Config{ConnectionString: s.rig.Direct})
	s.must(err)
	t.Cleanup(s.account.Close)
	t.Cleanup(s.troubled.Close)
	t.Cleanup(s.healthy.Close)
	if setup := s.rig.Run("setup"); setup.ExitCode != 0 {
		t.Fatalf("stoker setup: %+v", setup)
	}
	s.startWorker()
	s.startWorker()
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) startWorker() {
	s.workers = append(s.workers, s.rig.Command("run", "--listen", "127.0.0.1:0", "--visibility", "2s", "--log-level", "debug").WithEnv(
		"STOKER_WEBHOOK="+s.troubled.URL()+"/"+urlToken+"?key="+urlToken+","+s.healthy.URL(),
		"STOKER_WEBHOOK_SECRET="+receiver.Secret+","+secondSecret,
	).Start())
}

// readingBack fails the test if an event comes before its item can be read.
func (s *site) readingBack(then receiver.Behavior) receiver.Behavior {
	return func(request receiver.Request) int {
		for _, e := range request.Events {
			row, err := s.account.Table("ContentItems").Partition("north:Page").Find(s.t.Context(), e.Data["id"])
			if row == nil && s.t.Context().Err() == nil {
				s.t.Errorf("%s was announced before it could be read: %v", e.Data["id"], err)
			}
		}
		return then(request)
	}
}

// saveAndKillFor sends saves for a while, and kills the older worker halfway and at the end.
func (s *site) saveAndKillFor(length time.Duration) {
	producer := jobs.NewProducer(s.account, jobs.DefaultQueue)
	for range 2 {
		for end := time.Now().Add(length / 2); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
			id := strconv.Itoa(len(s.saves))
			save := jobs.Save{Item: jobs.Item{Tenant: "north", Type: "Page", ID: id}, Fields: jobs.Fields{"title": id}}
			_, err := producer.Send(s.t.Context(), save, jobs.WithID("job-"+id), jobs.WithActor("actor-"+id))
			s.must(err)
			s.saves = append(s.saves, id)
		}
		s.workers[len(s.workers)-2].Kill()
		s.startWorker()
	}
}

func (s *site) awaitEvents(r *receiver.Receiver, limit time.Duration) {
	s.t.Helper()
	rig.Within(s.t, limit, "an event for each save", func() bool {
		announced := map[string]bool{}
		for _, e := range r.Events() {
			announced[e.Data["id"]] = true
		}
		return len(announced) == len(s.saves)
	})
}

func (s *site) checkIDs(requests []receiver.Request) {
	ids := map[string]string{} // by item
	for _, request := range requests {
		for _, e := range request.Events {
			item := e.Data["id"]
			if e.Type != "stoker.content.saved" || e.Data["job"] != "job-"+item || e.Data["actor"] != "actor-"+item {
				s.t.Errorf("the event is %+v", e)
			}
			if earlier, seen := ids[item]; seen && earlier != e.ID {
				s.t.Errorf("item %s was announced with the ids %s and %s", item, earlier, e.ID)
			}
			ids[item] = e.ID
		}
	}
}

func (s *site) checkLogs() {
	for _, w := range s.workers {
		for _, secret := range []string{receiver.Secret, secondSecret, urlToken} {
			if strings.Contains(w.Log(), strings.TrimPrefix(secret, "whsec_")) {
				s.t.Errorf("a log holds %s", secret)
			}
		}
	}
}

func (s *site) checkSignatures(project string, requests []receiver.Request) {
	var signed []map[string]any
	for _, request := range requests {
		headers := map[string]string{}
		for _, name := range []string{"webhook-id", "webhook-timestamp", "webhook-signature"} {
			headers[name] = request.Header.Get(name)
		}
		if time.Since(request.At) < 4*time.Minute { // The library refuses what is five minutes old.
			signed = append(signed, map[string]any{"body": string(request.Body), "headers": headers})
		}
	}
	text, err := json.Marshal(signed)
	s.must(err)
	s.must(os.WriteFile(filepath.Join(project, "requests.json"), text, 0o600))
	s.must(os.WriteFile(filepath.Join(project, "verify.mjs"), []byte(verifyScript), 0o600))
	node := rig.NewCommand(s.t, "node", "verify.mjs").WithEnv("SECRETS=" + receiver.Secret + "," + secondSecret)
	node.Dir = project
	if result := node.Run(); len(signed) == 0 || result.Stdout != fmt.Sprintln(len(signed)) {
		s.t.Errorf("of %d signatures, JavaScript verified %q", len(signed), result.Stdout)
	}
	s.t.Logf("%d saves, %d requests refused, %d signatures verified", len(s.saves), s.troubled.Refused(), len(signed))
}
