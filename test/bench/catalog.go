package main

import (
	"slices"
	"time"

	"github.com/stokerhq/stoker/test/bench/workload"
)

const likeAzure = "The proxy adds 10 ms to each call, and answers 503 once a partition passes 2,000 rows a second, written, read or scanned."

func catalog() []section {
	return []section{targets(), shapes(), throttling(), latencies(), floods(), overHTTP(), editorsSave(), webhooks(), longWork(), clients(), backups(), commands()}
}

// worker is Stoker, draining a backlog. Its memory always has a target.
func worker(targets ...target) contestant {
	return contestant{name: "Stoker", do: checked(drain(stoker("run", "--drain"))), targets: append(targets, atMost(128, peak))}
}

func baseline() contestant {
	return contestant{name: "baseline", rival: true, do: checked(drain(command{"baseline", "drain"}))}
}

func limit() contestant {
	return contestant{name: "limit", rival: true, do: drain(command{"baseline", "limit"})}
}

// duel is Stoker against the baseline, which it must beat so many times over.
func duel(times float64, targets ...target) []contestant {
	return []contestant{worker(slices.Concat([]target{faster(times, baseline())}, targets)...), baseline()}
}

func fewContentRows() target { return atMost(2.2, contentRows) }

// flat asks that memory stays the same at ten times the size, within what the collector's timing varies it by.
func flat(c contestant, size int) []contestant {
	tenfold := c
	tenfold.name, tenfold.size = "Stoker, tenfold", 10*size
	tenfold.targets = slices.Concat(c.targets, []target{atMost(1.25, peak).of(c)})
	c.size = size
	return []contestant{c, tenfold}
}

func drainColumns() []metric {
	return []metric{size, rate, ratio, callsPerJob, rowsPerJob, contentRows, cpuPerJob, peak}
}

func targets() section {
	// Azurite slows as a queue grows, so the whole backlog would understate this one.
	singly := baseline()
	singly.name, singly.pack, singly.size = "baseline, unpacked", 1, 1000

	return section{
		title: "Targets",
		note: "Times, calls and rows run from the first receive to the last delete. Rows are those addressed, returned or, under throttling, scanned, " +
			"in every table; content rows are those in ContentItems. CPU and memory are the whole process's.",
		columns: slices.Insert(drainColumns(), 6, blobKiB),
		scenarios: []scenario{{
			name: "saves-packed", about: "new items with UUIDs, 10 partitions, packs of 100", tier: headline, shape: workload.Saves{}.Add, size: 10_000,
			contestants: append(duel(5, faster(20, singly), atMost(0.06, callsPerJob), fewContentRows(), atMost(0.5, cpuPerJob).of(baseline())), singly),
		}, {
			name: "saves-ascending", about: "the same with ids such as artwork_42", shape: workload.Saves{IDs: workload.Ascending}.Add, size: 6000,
			contestants: duel(3, atMost(0.06, callsPerJob), fewContentRows()),
		}, {
			name: "updates-packed", about: "updates of every row, in no order", tier: headline, shape: workload.Saves{Over: workload.OwnRows}.Add, size: 10_000,
			contestants: duel(2.5, atMost(0.15, callsPerJob)),
		}, {
			name: "updates-200", about: "the same for a small collection", shape: workload.Saves{Over: workload.OwnRows, Partitions: 1}.Add, size: 200,
			contestants: duel(2.5, atMost(0.15, callsPerJob)),
		}, {
			name: "updates-20000", about: "the same for a large collection", shape: workload.Saves{Over: workload.OwnRows, Partitions: 1}.Add, size: 20_000, tier: large,
			contestants: duel(2.5, atMost(0.15, callsPerJob)),
		}, {
			name: "small-tenants", about: "2 or 3 new items in each of 1,000 tenants", shape: workload.Saves{}.OverTenants(1000), size: 2500,
			contestants: duel(1.2),
		}, {
			name: "patches-packed", about: "two fields of existing items, against one merge call each", shape: workload.Patches(workload.UsualPartitions), size: 4000,
			contestants: duel(2),
		}, {
			name: "saves-single", about: "one job a message", tier: headline, shape: workload.Saves{}.Add, size: 1500, pack: 1,
			contestants: []contestant{worker(faster(0.9, limit()), atMost(1.15, callsPerJob), fewContentRows()), baseline(), limit()},
		}, {
			name: "saves-single-long", about: "the same with a longer queue", shape: workload.Saves{}.Add, size: 4000, pack: 1,
			contestants: []contestant{worker(faster(0.9, limit()), atMost(1.15, callsPerJob), fewContentRows()), limit()},
		}, {
			name: "bumps-single", about: "media.ref on 5 pictures, one a message", tier: headline, shape: workload.Bumps, size: 600, pack: 1,
			contestants: duel(3),
		}, {
			name: "bumps-packed", about: "the same in packs of 100", tier: headline, shape: workload.Bumps, size: 1500,
			contestants: duel(12),
		}, {
			name: "events", about: "BlobCreated for new pictures, one a message", tier: headline, shape: workload.Uploads, size: 600, pack: 1,
			contestants: duel(1.1, atMost(2.3, callsPerJob)),
		}, {
			name: "event-huge", about: "BlobCreated for a 200 MB picture", shape: workload.HugeUploads, size: 1, pack: 1,
			contestants: []contestant{worker(atMost(1024, blobKiB))},
		}, {
			name: "memory", about: "packed saves over 100 partitions", shape: workload.Saves{Partitions: 100}.Add,
			contestants: flat(worker(), 8000),
		}},
	}
}

// saves must be no slower than the baseline's, and spare the content partition.
func saves(name, about string, size int, shape workload.Saves) scenario {
	return scenario{name: name, about: about, shape: shape.Add, size: size, contestants: duel(1, fewContentRows())}
}

// other must be no slower than the baseline.
func other(name, about string, size int, shape workload.Shape) scenario {
	return scenario{name: name, about: about, shape: shape, size: size, contestants: duel(1)}
}

func (s scenario) in(t tier) scenario {
	s.tier = t
	return s
}

func (s scenario) unpacked() scenario {
	s.pack = 1
	return s
}

func shapes() section {
	const own, theirs = workload.OwnRows, workload.ApplicationRows
	return section{
		title:   "Other shapes",
		note:    "Unless a row says otherwise: packs of 100, 10 partitions, 200-byte items, UUIDs for ids.",
		columns: drainColumns(),
		scenarios: []scenario{
			saves("inserts-ordered", "new items in key order", 2000, workload.Saves{IDs: workload.KeyOrder}),
			saves("updates-ordered", "updates in key order", 2000, workload.Saves{IDs: workload.KeyOrder, Over: own}),
			saves("updates-shuffled", "updates in no order", 2000, workload.Saves{Over: own}),
			saves("updates-adopted", "updates of rows that the application wrote", 2000, workload.Saves{Over: theirs}),
			saves("updates-single", "updates, one a message", 600, workload.Saves{Over: own}).unpacked(),
			saves("partitions-1", "new items in one partition", 2000, workload.Saves{Partitions: 1}),
			saves("partitions-1000", "new items in 1,000 partitions", 2000, workload.Saves{Partitions: 1000}),
			saves("sparse", "updates of 1 in 50 of a partition's rows", 100, workload.Saves{Partitions: 1, Over: own, Among: 50}),
			saves("sparse-50000", "updates of 1 in 250 of a partition's rows", 200, workload.Saves{Partitions: 1, Over: theirs, Among: 250}).in(large),
			saves("items-30kb", "30 kB items, which fill a message each", 400, workload.Saves{Bytes: 30_000}),
			saves("pictures", "new items that show 2 of their tenant's 20 pictures", 600, workload.Saves{Pictures: true}),
			saves("updates-pictures", "updates that give each item 2 such pictures", 2000, workload.Saves{Over: own, Pictures: true}),
			saves("reply", "new items, with a result row", 1500, workload.Saves{Reply: true}),
			other("creates", "content.create", 600, workload.Creates(workload.UsualPartitions)),
			other("deletes", "content.delete", 2000, workload.Deletes(workload.UsualPartitions)),
			other("forms", "form.submit", 2000, workload.Forms(workload.UsualPartitions)),
			other("form-deletes", "form.delete", 1000, workload.FormDeletes(workload.UsualPartitions)),
			other("restores", "content.restore of deleted items, against reading a copy and writing it", 1000, workload.Restores(workload.UsualPartitions)),
			other("renames", "a save with ifNoneMatch, and then a delete", 1000, workload.Chains(workload.UsualPartitions)),
			other("cancels", "job.cancel of waiting jobs, against storing only their outcomes", 1000, workload.Cancels),
			other("media-update", "media.update", 400, workload.AltTexts),
			other("media-delete", "media.delete, against a baseline that also keeps a copy", 200, workload.MediaDeletes),
			other("media-delete-among", "the same for 1 in 11 of a tenant's pictures", 200, workload.AmongOthers(workload.MediaDeletes)),
			other("media-index", "media.index", 400, workload.Indexes),
			other("events-deleted", "BlobDeleted, one a message", 400, workload.Removals).unpacked(),
			other("events-deleted-among", "the same for 1 in 11 of a tenant's pictures", 200, workload.AmongOthers(workload.Removals)).unpacked(),
			other("events-renamed", "BlobRenamed, one a message", 300, workload.Renames).unpacked(),
			other("oc-abort", "oc.abort, 100 components", 1000, workload.Aborts),
			other("oc-publish", "oc.reserve and oc.commit, 100 components", 1000, workload.Publishes),
			other("oc-add", "oc.add, 100 components", 1000, workload.Adds),
			other("mix", "60% saves, 19% media, 10% forms, and creates, deletes and oc.add", 1000, workload.Mix),
			other("mix-single", "the same, one a message", 500, workload.Mix).unpacked(),
		},
	}
}

func throttling() section {
	scenarios := []scenario{
		saves("azure-saves", "new items in 10 partitions", 3000, workload.Saves{}),
		saves("azure-hot", "updates in one partition, in no order", 3000, workload.Saves{Partitions: 1, Over: workload.OwnRows}),
		other("azure-mix", "the mix, in packs", 1000, workload.Mix),
	}
	for i := range scenarios {
		scenarios[i].azure = true
	}
	return section{title: "With Azure's latency and throttling", note: likeAzure, columns: append(drainColumns(), throttled), scenarios: scenarios}
}

func latencies() section {
	// Long enough for polling to reach its slowest, and out of step with it.
	const idle = 3170 * time.Millisecond
	const steady = time.Second / 50
	undisturbed := contestant{name: "undisturbed", do: checked(latency(steady, calm)), targets: []target{atMost(250, p99)}}
	doubled := []target{atMost(2, p99).of(undisturbed)}
	return section{
		title:   "Latency",
		note:    "From when a save is due to be sent until its row is written. Percentiles leave out the first 2 seconds; the slowest does not. Other jobs are the disturbing tenant's.",
		columns: []metric{size, p50, p99, slowest, otherRate, throttled, peak},
		scenarios: []scenario{{
			name: "latency", about: "50 saves a second from 5 tenants", shape: workload.Saves{}.Add, size: 600,
			contestants: []contestant{
				undisturbed,
				{name: "a tenant throttled to a tenth", do: checked(positive(latency(steady, overdemand), otherRate, throttled)), targets: doubled},
				{name: "an import on the bulk queue", do: checked(positive(latency(steady, importing), otherRate)), targets: doubled},
			},
		}, {
			name: "latency-idle", about: "a save every 3 seconds", shape: workload.Saves{}.Add, size: 12,
			contestants: []contestant{{name: "undisturbed", do: checked(latency(idle, calm)), targets: []target{atMost(750, p99)}}},
		}},
	}
}

func migrateHeroes(flags ...string) []string {
	return append([]string{"migrate", "run", "scripts/hero.js", "--all-tenants"}, flags...)
}

func longWork() section {
	job := func(targets ...target) contestant {
		return contestant{name: "Stoker", do: checked(chore()), targets: append(targets, atMost(128, peak))}
	}
	again := func(shape workload.Shape) contestant {
		c := job(atMost(0, blobReads))
		c.name, c.shape = "Stoker, again", workload.Repeated(shape)
		return c
	}
	migration := func(targets ...target) contestant {
		c := job(targets...)
		c.do = checked(chore(stoker(migrateHeroes()...)))
		return c
	}
	plain := func(mode string) contestant {
		return contestant{name: "baseline", rival: true, do: checked(script(command{"baseline", mode}))}
	}
	backfill, migrate := plain("backfill"), plain("migrate")
	return section{
		title:   "Long work",
		note:    "From the first call to the last write, with Stoker's worker already running. A job here is one version, page or blob.",
		columns: []metric{size, seconds, rate, ratio, callsPerJob, rowsPerJob, rowsWritten, blobReads, cpuPerJob, peak},
		scenarios: []scenario{{
			name: "oc-backfill", about: "versions of 100 components, from components-details.json", shape: workload.Backfill, size: 5000,
			contestants: []contestant{job(faster(5, backfill)), backfill},
		}, {
			name: "oc-reconcile", about: "versions from their files", shape: workload.Registry, size: 200,
			contestants: []contestant{job(), again(workload.Registry)},
		}, {
			name: "oc-reclaim", about: "stale reservations among versions, like Azure", shape: workload.Abandoned, size: 5000, azure: true,
			contestants: []contestant{job()},
		}, {
			name: "oc-export", about: "versions to the legacy files", shape: workload.Export, size: 5000,
			contestants: []contestant{job()},
		}, {
			name: "ledger-prune", about: "tombstones and receipts, none old enough to go", shape: workload.Ledger, size: 2000,
			contestants: []contestant{job()},
		}, {
			name: "migrate", about: "heroes out of pages that the application wrote, 4 tenants", shape: workload.Pages(workload.ApplicationRows, false), size: 10_000,
			contestants: []contestant{migration(faster(3, migrate)), migrate},
		}, {
			name: "migrate-small", about: "the same with few pages", shape: workload.Pages(workload.ApplicationRows, false), size: 2000,
			contestants: []contestant{migration(faster(3, migrate)), migrate},
		}, {
			name: "migrate-pictures", about: "the same where both count each hero's picture", shape: workload.Pages(workload.OwnRows, true), size: 2000,
			contestants: []contestant{migration(faster(2, migrate)), migrate},
		}, {
			name: "migrate-memory", about: "heroes out of pages", tier: large, shape: workload.Pages(workload.ApplicationRows, false),
			contestants: flat(migration(), 10_000),
		}, {
			name: "media-reconcile", about: "pictures that have no rows", shape: workload.Unindexed, size: 600,
			contestants: []contestant{job(), again(workload.Unindexed)},
		}, {
			name: "media-reconcile-memory", about: "pictures that have no rows", tier: large, shape: workload.Unindexed,
			contestants: flat(job(), 2000),
		}},
	}
}

func clients() section {
	plain := contestant{name: "plain SDK and baseline", rival: true, do: checked(relay(command{"node", "scripts/plain.mjs"}, command{"baseline", "serve"}))}
	return section{
		title:   "Clients",
		note:    "From the first send to the last delete, with a worker running. Calls are both sides'; CPU and memory are the sender's.",
		columns: []metric{size, seconds, rate, ratio, callsPerJob, cpuPerJob, peak},
		scenarios: []scenario{{
			name: "client-typescript", about: "saves, from a call to a row", shape: workload.Saves{}.Add, size: 10_000,
			contestants: []contestant{
				{name: "client and Stoker", do: checked(relay(command{"node", "scripts/client.mjs"}, stoker("run"))), targets: []target{faster(10, plain)}},
				plain,
			},
		}, {
			name: "client-go", about: "the same from Go", shape: workload.Saves{}.Add, size: 10_000,
			contestants: []contestant{{name: "producer and Stoker", do: checked(relay(command{"producer"}, stoker("run")))}},
		}},
	}
}
