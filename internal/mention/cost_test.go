package mention_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/mention"
)

func prose() string {
	return strings.Repeat(`<p class="a">Sun &amp; moon, 50% off at <a href="/shop/all">the shop</a>.</p>`, 50)
}

func TestTextWithoutMentionsIsSearchedWithoutAllocating(t *testing.T) {
	text := prose()
	allocs := testing.AllocsPerRun(10, func() {
		mention.Find(tenant, text, func(path string) { t.Errorf("found %q", path) })
		mention.FileNames(text, func(name string) { t.Errorf("found %q", name) })
	})
	if allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestRepetitiveTextIsSearchedInLinearTime(t *testing.T) {
	// One large text takes as long as 64 small ones if the search is linear, and
	// 64 times as long if it is quadratic. Both measurements are long enough
	// for a busy machine to slow them alike.
	const small, growth, allowed = 2 << 10, 64, 10
	for _, unit := range []string{
		"t/", `"t/`, "(t/(", "t%2F", "?t/", "=t%252F", "t/.", "t/ ", "t/a 1x,", "?t/a.jpg ", "t%2Fa.gz)%3F",
		"%25", `\`, "&", "&a", "[", ".a", "eyJ", "/aHR0c.", `="`, `='a.png`, "](", "url(a.png", "a.png,", "=\"t/\n", `t\a`,
	} {
		limit := allowed * timeToSearch(unit, small, growth, 0)
		took := timeToSearch(unit, small*growth, 1, limit)
		if took > limit {
			t.Errorf("%q repeated took %v, want at most %v", unit, took, limit)
		}
	}
}

// timeToSearch returns the best of a few tries, or the first that is good enough.
func timeToSearch(unit string, size, texts int, enough time.Duration) time.Duration {
	text := "t/" + strings.Repeat(unit, size/len(unit))
	best := time.Duration(math.MaxInt64)
	for try := 0; try < 3 && best > enough; try++ {
		start := time.Now()
		for range texts {
			mention.Find("t", text, func(string) {})
			mention.FileNames(text, func(string) {})
		}
		best = min(best, time.Since(start))
	}
	return max(best, time.Duration(texts)*10*time.Microsecond) // some clocks are coarse
}

func BenchmarkFind(b *testing.B) {
	for _, c := range []struct{ name, text string }{
		{"path", sun},
		{"url", host + sun},
		{"article without pictures", prose()},
		{"article with a picture", prose() + `<img src="` + host + sun + `">`},
		{"nothing but mentions", strings.Repeat("?"+tenant+"/", 2000)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(c.text)))
			b.ReportAllocs()
			for b.Loop() {
				mention.Find(tenant, c.text, func(string) {})
			}
		})
	}
}
