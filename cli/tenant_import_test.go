package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
	"github.com/stokerhq/stoker/test/tsclient"
)

func TestAnImportedTenantLooksTheSameThroughTheJavaScriptSDK(t *testing.T) {
	f := setUpFixture(t)
	project := t.TempDir()
	f.must(tsclient.InstallPackages(t.Context(), project, "@azure/data-tables@13", "@azure/storage-blob@12"))
	script := filepath.Join(project, "tenant.mjs")
	f.must(os.WriteFile(script, []byte(readFile(t, "testdata/tenant.mjs")), 0o600))
	node := func(action string, account *fixture) []string {
		return strings.Split(wantExit(t, rig.NewCommand(t, "node", script, action, account.Direct).Run(), 0).Stdout, "\n")
	}
	f.fillNorth(30)
	node("write", f)
	want := node("print", f)
	wantText(t, strings.Join(want, "\n"), "9007199254740993", "Int64", "The moon", "uploadedBy", "max-age=60", "Counters", "TenantRoles")

	target := f.anotherAccount()
	// The proxy cannot keep the letter case of metadata names, so the import bypasses it.
	target.ok("tenant", "import", f.export(), "--connection-string", target.Direct)
	if diff := cmp.Diff(want, node("print", target)); diff != "" {
		t.Errorf("the accounts differ (-source +target):\n%s", diff)
	}
	wantText(t, target.ok("content", "get", "north", "Page", "page_1", "--json").Stdout, `"looksLikeJSON":"[1]"`, `"list":[1]`)
}

func TestCountsGoOnFromWhereTheArchiveLeftThem(t *testing.T) {
	f := setUpFixture(t)
	f.fillNorth(30)
	target := setUpAnother(f)
	target.ok("tenant", "import", f.export())
	target.putBlob("north/p/later.png", "later")
	target.apply(
		northJob("content.delete", `"type":"Artwork","id":"a-0010"`),
		northJob("media.ref", `"path":"north/p/moon.png","delta":-1`),
		northJob("media.index", `"path":"north/p/later.png"`),
	)
	target.wantRefCount("north/p/sun.png", 2)
	target.wantRefCount("north/p/moon.png", 2)
	target.wantRefCount("north/p/later.png", 2)
	wantText(t, target.ok("content", "next-id", "north", "Page").Stdout, "page_2")
}

func TestAKilledImportEndsTheSameWhenItIsRunAgain(t *testing.T) {
	f := setUpFixture(t)
	f.fillNorth(450)
	file := f.export()
	target := setUpAnother(f)
	for _, resource := range []string{"media", "ContentItems", "MediaIndex", "FormSubmissions", "MediaIndex"} {
		target.killAfter(writeTo(resource), "tenant", "import", file)
	}
	target.Proxy.SetFaults(proxy.Faults{Seed: 1, LostReply: 0.1, TimeoutAfter: 0.1, EmptyPage: 0.1})
	target.ok("tenant", "import", file)
	target.wantContents(f.contents())
	target.wantRefCount("north/p/sun.png", 45)
	wantText(t, wantExit(t, target.Run("tenant", "import", file), exitFailed).Stderr, "--replace")
}

func TestAnImportThatIsRunAgainKeepsEditsMadeInBetween(t *testing.T) {
	f := setUpFixture(t)
	f.fillNorth(3)
	file := f.export()
	target := setUpAnother(f)
	target.killAfter(writeTo("FormSubmissions"), "tenant", "import", file)
	target.apply(saveJob("north", "a-0001", `{"title":"Edited"}`))
	wantText(t, target.ok("tenant", "import", file).Stderr, "Left alone", "a-0001")
	wantText(t, target.ok("content", "get", "north", "Artwork", "a-0001").Stdout, "Edited")
}

func TestReplacingAsksFirstAndCanBeUndone(t *testing.T) {
	f := setUpFixture(t)
	f.fillNorth(30)
	file := f.export()
	exported := f.contents()
	f.putBlob("north/p/sun.png", "another sun")
	f.putBlob("north/p/star.png", "star")
	f.putRow("TenantModules", "north", "blog", storage.Props{})
	f.apply(append(artworks(20, 50, "Star", "star.png"),
		northJob("content.delete", `"type":"Artwork","id":"a-0000"`),
		northJob("form.submit", `"form":"contact","fields":{"name":"Grace"}`),
		northJob("media.index", `"path":"north/p/sun.png"`),
		northJob("media.update", `"path":"north/p/moon.png","altText":"Cheese"`),
		northJob("media.ref", `"path":"north/p/moon.png","delta":4`),
	)...)
	edited := f.contents()

	allowWrites := f.wantNoWrites()
	wantText(t, wantExit(t, f.Run("tenant", "import", file), exitFailed).Stderr, "has content")
	wantText(t, f.ok("tenant", "import", file, "--replace", "--dry-run").Stdout, "Account: ", "ContentItems", "20")
	unasked := f.Command("tenant", "import", file, "--replace").WithStdin("y\n").WithEnv("STOKER_YES=true").Run()
	wantText(t, wantExit(t, unasked, exitUsage).Stderr, "--yes")
	allowWrites()

	copied := filepath.Join(t.TempDir(), "copy.tar")
	f.ok("tenant", "import", file, "--replace", "--yes", "--copy-to", copied)
	f.wantContents(exported)
	wantText(t, f.ok("content", "history", "north", "Artwork", "a-0021", "--json").Stdout, "stoker tenant import", "Star 21")
	wantText(t, wantExit(t, f.Run("tenant", "import", file, "--replace", "--yes", "--copy-to", copied), exitUsage).Stderr, "exists")

	f.ok("tenant", "import", copied, "--replace", "--yes")
	f.wantContents(edited)
}

func TestAnImportLowersNoCounter(t *testing.T) {
	f := setUpFixture(t)
	layout := []string{"--counter-partition", "ids", "--counter-row", "{type}", "--counter-property", "{tenant}"}
	f.putRow("Counters", "ids", "Page", storage.Props{"north": storage.Int(5), "south": storage.Int(9)})
	f.putRow("Counters", "ids", "Post", storage.Props{"north": storage.Int(5)})
	file := f.export(layout...)

	target := setUpAnother(f)
	target.putRow("Counters", "ids", "Page", storage.Props{"north": storage.Int(2), "south": storage.Int(1)})
	target.putRow("Counters", "ids", "Post", storage.Props{"north": storage.Int(8)})
	wantText(t, wantExit(t, target.Run("tenant", "import", file), exitFailed).Stderr, "--counter")
	target.ok(slices.Concat([]string{"tenant", "import", file}, layout)...)
	target.wantContents([]string{"Counters ids Page north=Edm.Int32:5 south=Edm.Int32:1", "Counters ids Post north=Edm.Int32:8"})
}

func TestAnImportOutranksOldDeletesAndTheirRepeats(t *testing.T) {
	f := setUpFixture(t)
	f.apply(artworks(0, 1, "Sun", "sun.png")...)
	file := f.export()
	exported := f.contents()
	deleted := `{"id":"d","time":"` + f.moment() + `","type":"content.delete","data":{"tenant":"north","type":"Artwork","id":"a-0000"}}`
	f.apply(deleted)
	f.ok("tenant", "import", file)
	f.apply(deleted, `{"type":"ledger.prune","data":{}}`, `{"type":"media.reconcile","data":{}}`)
	f.wantContents(exported)
}

func TestABadArchiveIsRefusedBeforeAnyCall(t *testing.T) {
	f := setUpFixture(t)
	f.fillNorth(3)
	file := f.export()
	whole := readFile(t, file)
	f.Proxy.ResetStats()
	for text, complaint := range map[string]string{
		"":                   "no archive",
		whole[:len(whole)/2]: "cut short",
		strings.Replace(whole, "Sun 1", "Sun 7", 1):               "damaged",
		strings.Replace(whole, `"version": 1`, `"version": 2`, 1): "later release",
	} {
		f.must(os.WriteFile(file, []byte(text), 0o600))
		wantText(t, wantExit(t, f.Run("tenant", "import", file, "--replace", "--yes"), exitFailed).Stderr, "nothing was imported", complaint)
	}
	if stats := f.Proxy.Stats(); stats.Calls > 0 {
		t.Errorf("storage was called: %v", stats.ByOperation)
	}
}

func TestOnlyYesIsYes(t *testing.T) {
	for want, answers := range map[bool][]string{true: {"y\n", " Yes \r\n"}, false: {"\n", "", "no\n", "yesterday\n"}} {
		for _, answer := range answers {
			if err := awaitYes(t.Context(), strings.NewReader(answer)); (err == nil) != want {
				t.Errorf("%q: got %v", answer, err)
			}
		}
	}
}
