package media_test

import (
	"context"
	"testing"

	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/jobtype"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/worker"
)

type scenarios map[string]func(*site, *handlertest.Round)

func (all scenarios) explore(t *testing.T) {
	t.Parallel()
	for name, scenario := range all {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.Explore(func(r *handlertest.Round) { scenario(s.of(r.Tenant), r) })
		})
	}
}

// dieAfterFirstWrite delivers a job to a worker that gets no further.
func (s *site) dieAfterFirstWrite(job worker.Job) {
	ctx, kill := context.WithCancel(s.t.Context())
	defer kill()
	defer s.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Writes() {
			defer kill()
		}
		return forward()
	})()
	_, _ = handle(ctx, s.Connect(s.Proxy), job)
}

func TestEveryInterleavingEndsWithARowThatMatchesTheBlob(t *testing.T) {
	scenarios{
		"an upload and its deletion": func(s *site, r *handlertest.Round) {
			s.upload("a.png", 10)
			s.race(r, s.index("a.png"), func() { s.remove("a.png"); s.run(s.event(jobtype.BlobDeleted, "a.png")) })
			s.shows("a.png", "gone")
		},
		"two uploads": func(s *site, r *handlertest.Round) {
			s.upload("a.png", 10)
			s.race(r, s.index("a.png"), func() { s.upload("a.png", 20); s.run(s.index("a.png")) })
			s.shows("a.png", "width=20 uses=0")
		},
		"a deletion and a new upload": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			s.merge("a.png", storage.Props{"refCount": storage.Int(2), "altText": storage.String("Sun")})
			s.remove("a.png")
			s.race(r, s.event(jobtype.BlobDeleted, "a.png"), func() { s.upload("a.png", 20); s.run(s.index("a.png")) })
			s.shows("a.png", "width=20 uses=2 alt=Sun")
		},
		"a count that indexes, and a deletion": func(s *site, r *handlertest.Round) {
			s.upload("a.png", 10)
			s.race(r, s.ref(1, "a.png", 1), func() { s.remove("a.png"); s.run(s.event(jobtype.BlobDeleted, "a.png")) })
			s.shows("a.png", "gone")
		},
		"a count that indexes while the blob comes and goes": func(s *site, r *handlertest.Round) {
			recycle := func() {
				s.remove("a.png")
				s.run(s.event(jobtype.BlobDeleted, "a.png"))
				s.upload("a.png", 10)
			}
			s.add("a.png")
			s.bump("a.png", 2)
			recycle()
			s.race(r, s.ref(1, "a.png", 1), func() { s.run(s.index("a.png")); recycle() })
			s.run(s.index("a.png"))
			s.shows("a.png", "width=10 uses=3")
		},
		"an upload, a count and alt text": func(s *site, r *handlertest.Round) {
			s.upload("a.png", 10)
			s.race(r, s.index("a.png"), func() { s.run(s.ref(1, "a.png", 1), s.update(1, "a.png", "Sun")) })
			s.shows("a.png", "width=10 uses=1 alt=Sun")
		},
		"two alt texts": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			s.race(r, s.update(2, "a.png", "early"), func() { s.run(s.update(3, "a.png", "late")) })
			s.shows("a.png", "width=10 uses=0 alt=late")
		},
	}.explore(t)
}

func TestEveryInterleavingCountsEachUseOnce(t *testing.T) {
	scenarios{
		"a count, its repeat, another and the application": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			job := s.ref(1, "a.png", 1)
			s.race(r, job, func() { s.bump("a.png", 4); s.run(job, s.ref(2, "a.png", 2)) })
			s.shows("a.png", "width=10 uses=7")
		},
		"a count and a repeat that dies": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			job := s.ref(1, "a.png", 1)
			s.race(r, job, func() { s.dieAfterFirstWrite(job) })
			s.shows("a.png", "width=10 uses=1")
		},
		"a count and the upload": func(s *site, r *handlertest.Round) {
			s.race(r, s.ref(1, "a.png", 1), func() { s.add("a.png") })
			s.shows("a.png", "width=10 uses=1")
		},
		"a save and a later one of another picture": func(s *site, r *handlertest.Round) {
			s.add("a.png", "b.png")
			s.race(r, s.save(1, "home", "a.png"), func() { s.run(s.save(2, "home", "b.png")) })
			s.shows("a.png", "width=10 uses=0")
			s.shows("b.png", "width=10 uses=1")
		},
		"a save and later ones of no picture": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			s.race(r, s.save(1, "home", "a.png"), func() { s.run(s.save(2, "home"), s.save(3, "home")) })
			s.shows("a.png", "width=10 uses=0")
		},
		"a save that drops a picture and one that brings it back": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			s.run(s.save(1, "home", "a.png"))
			s.race(r, s.save(2, "home"), func() { s.run(s.save(3, "home", "a.png")) })
			s.shows("a.png", "width=10 uses=1")
		},
		"a save and a delete": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			s.race(r, s.save(1, "home", "a.png"), func() { s.run(s.unpublish(2, "home")) })
			s.shows("a.png", "width=10 uses=0")
		},
		"a delete and a later save of no picture": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			s.run(s.save(1, "home", "a.png"))
			s.race(r, s.unpublish(2, "home"), func() { s.run(s.save(3, "home")) })
			s.shows("a.png", "width=10 uses=0")
		},
		"a delete and a later save of the same picture": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			s.run(s.save(1, "home", "a.png"))
			s.race(r, s.unpublish(2, "home"), func() { s.run(s.save(3, "home", "a.png")) })
			s.shows("a.png", "width=10 uses=1")
		},
		"two pages": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			s.race(r, s.save(1, "home", "a.png"), func() { s.run(s.save(1, "about", "a.png")) })
			s.shows("a.png", "width=10 uses=2")
		},
	}.explore(t)
}

func TestNoInterleavingLosesAPictureInUse(t *testing.T) {
	scenarios{
		"a delete and its repeat": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			job := s.delete(2, "a.png")
			if outcome := s.race(r, job, func() { s.expect("applied", job) }); outcome != (worker.Outcome{}) {
				s.t.Errorf("the delete ended as %+v", outcome)
			}
			s.shows("a.png", "gone")
		},
		"a delete and a save": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			s.merge("a.png", storage.Props{"altText": storage.String("Sun")})
			s.race(r, s.delete(2, "a.png"), func() { s.run(s.save(1, "home", "a.png")) })
			s.shows("a.png", "width=10 uses=1 alt=Sun")
		},
		"a save and a delete": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			s.race(r, s.save(1, "home", "a.png"), func() { s.run(s.delete(2, "a.png")) })
			s.shows("a.png", "width=10 uses=1")
		},
		"a delete and the application's count": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			var counted bool
			s.race(r, s.delete(2, "a.png"), func() { counted = s.bump("a.png", 1) })
			s.shows("a.png", map[bool]string{true: "width=10 uses=1", false: "gone"}[counted])
		},
		"a delete and a new upload that is not in use": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			s.race(r, s.delete(0, "a.png"), func() { s.upload("a.png", 20); s.run(s.index("a.png")) })
			s.shows("a.png", "width=20 uses=0")
		},
		"a restore and a new upload": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			s.run(s.delete(2, "a.png"))
			s.race(r, s.ref(3, "a.png", 1), func() { s.upload("a.png", 20); s.run(s.index("a.png")) })
			s.shows("a.png", "width=20 uses=1")
		},
		"a delete and a new upload in use": func(s *site, r *handlertest.Round) {
			s.add("a.png")
			s.race(r, s.delete(2, "a.png"), func() { s.upload("a.png", 20); s.run(s.index("a.png"), s.ref(3, "a.png", 1)) })
			s.shows("a.png", "width=20 uses=1")
		},
	}.explore(t)
}

func TestAStalledDeleteFailsOnceAnotherWorkerHasCountedAUse(t *testing.T) {
	s := newSite(t)
	s.add("a.png")
	slow := s.NewProxy()
	removes := func(c *proxy.Call) bool { return c.Operation == proxy.DeleteBlob }
	removal, answered := slow.HoldBefore(removes), slow.HoldAfter(removes)
	stop := s.Start(slow)
	s.Send(jobs.MediaDelete{Media: s.media("a.png")}, jobs.WithTime(s.at(2)))
	rig.Eventually(t, "the blob's removal", removal.Reached)
	stop() // so that nothing is left to put the picture back

	s.run(s.save(1, "home", "a.png"))
	removal.Release()
	rig.Eventually(t, "the removal to be answered", answered.Reached)
	s.shows("a.png", "width=10 uses=1")
}
