package main

import "github.com/stokerhq/stoker/test/bench/workload"

func commands() section {
	one := func(name, about string, size int, shape workload.Shape, do act, targets ...target) scenario {
		return scenario{name: name, about: about, size: size, shape: shape, contestants: []contestant{{name: "Stoker", do: do, targets: targets}}}
	}
	items := workload.Saves{Partitions: 1, Over: workload.ApplicationRows}.Add
	numbered := workload.Saves{Partitions: 1, IDs: workload.Ascending, Over: workload.ApplicationRows}.Add
	prompt := atMost(1, seconds)
	nothing := func(*workload.Workload, int) {}
	pages := workload.Pages(workload.ApplicationRows, false)
	migrated := func(do act) act { return attended(primed(migrateHeroes("--wait"), do)) }
	runs, pictures := []string{"migrate", "status"}, []string{"media", "list", "gallery_0"}
	return section{
		title:   "Commands",
		note:    "From a command's start to its exit, or from a request to its answer. A job here is one line or row.",
		columns: []metric{size, seconds, calls, cpu, peak},
		scenarios: []scenario{
			one("setup", "`setup`, again", 1, nothing, show("is set up", "setup")),
			one("doctor", "`doctor`", 1, nothing, show("clock", "doctor")),
			one("pause", "`pause`", 1, nothing, show("gallery_0", "pause", "--tenant", "gallery_0")),
			one("resume", "`resume`", 1, nothing, primed([]string{"pause", "--tenant", "gallery_0"}, show("gallery_0", "resume", "--all"))),
			one("enqueue-small", "`enqueue`", 10, workload.Saves{}.Add, enqueue),
			one("enqueue-large", "`enqueue`", 100_000, workload.Saves{}.Add, enqueue),
			one("content-list", "`content list`", 5000, items, list("content", "list", "gallery_0", "Artwork")),
			one("content-get", "`content get`", 5000, items, showFirst([]string{"content", "list", "gallery_0", "Artwork"}, "rowKey", "slug", "content", "get", "gallery_0", "Artwork")),
			one("content-next-id", "`content next-id`, with no counter yet", 5000, numbered, show("artwork_", "content", "next-id", "gallery_0", "Artwork")),
			one("media-upload", "`media upload`, in kB", 40, nothing, upload),
			one("media-upload-large", "`media upload`, in kB", 200_000, nothing, upload),
			one("media-url", "`media url`", 1, nothing, show("/media/gallery_0/a.jpg", "media", "url", "gallery_0/a.jpg")),
			one("media-delete-command", "`media delete`", 1, workload.Applied(workload.Indexes), attended(showFirst(pictures, "path", "trash", "media", "delete"))),
			one("media-list", "`media list`", 5000, workload.MediaRows, list("media", "list", "gallery_0")),
			one("oc-list", "`oc list`", 5000, workload.Applied(workload.Backfill), list("oc", "list")),
			one("status", "`status`, beside dead letters", 10_000, workload.DeadLetters, show("stoker-jobs", "status")),
			one("dead-list", "`dead list`", 10_000, workload.DeadLetters, show("gallery_", "dead", "list"), prompt),
			one("dead-list-json", "`dead list --json`", 10_000, workload.DeadLetters, list("dead", "list"), prompt),
			one("dead-show", "`dead show`", 10_000, workload.DeadLetters, showFirst([]string{"dead", "list", "--limit", "1"}, "id", "content.save", "dead", "show")),
			one("dead-retry", "`dead retry --all`", 10_000, workload.DeadLetters, show("{n}", "dead", "retry", "--all")),
			one("dead-discard", "`dead discard --all`", 10_000, workload.DeadLetters, show("{n}", "dead", "discard", "--all")),
			one("migrate-dry-run", "`migrate run --dry-run`", 2000, pages, show("heroTitle", migrateHeroes("--dry-run")...)),
			one("migrate-cancel", "`migrate cancel`", 2000, pages, primed(migrateHeroes(), showFirst(runs, "id", "stopping", "migrate", "cancel"))),
			one("migrate-status", "`migrate status`", 2000, pages, migrated(show("{n}", runs...))),
			one("migrate-log", "`migrate log`", 2000, pages, migrated(showFirst(runs, "id", "heroTitle", "migrate", "log"))),
			one("migrate-undo", "`migrate undo --wait`", 2000, pages, migrated(showFirst(runs, "id", "undone", "migrate", "undo", "--wait"))),
			one("console-state", "the console's first answer, beside dead letters", 10_000, workload.DeadLetters, fetch(`"dead"`, "/api/state"), prompt),
			one("console-letters", "the console of a new worker, until it has every dead letter", 10_000, workload.DeadLetters, fetch(`"all":{n},"partial":false`, "/api/state")),
		},
	}
}
