package azurite

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// outputKept bounds what is remembered of Azurite's output. It is enough for
// the start-up lines, or for the stack trace of a crash.
const outputKept = 16 << 10

// output collects what Azurite prints and finds its ports there. Letting
// Azurite choose free ports leaves no gap in which another process can take one.
type output struct {
	announcement *regexp.Regexp
	listening    chan Endpoints // receives one value

	mu        sync.Mutex
	text      []byte
	announced bool
}

func newOutput() *output {
	const port = ` service is successfully listening at \S+:(\d+)\s`
	return &output{
		announcement: regexp.MustCompile(`(?s)Blob` + port + `.*Queue` + port + `.*Table` + port),
		listening:    make(chan Endpoints, 1),
	}
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = append(o.text, p...)
	if !o.announced {
		if m := o.announcement.FindSubmatch(o.text); m != nil {
			port := func(i int) int { n, _ := strconv.Atoi(string(m[i])); return n }
			o.listening <- Loopback(AccountName, port(1), port(2), port(3))
			o.announced = true
		}
	}
	o.text = o.text[max(0, len(o.text)-outputKept):]
	return len(p), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.TrimSpace(string(o.text))
}
