//go:build unix

package script

import (
	"syscall"
	"testing"
	"time"
)

func TestTimeWithoutTheProcessorDoesNotCount(t *testing.T) {
	p, s := pool(t), function(t, `for (let i = 0; i < 20000; i++) {} return { fields: {} }`)
	runAll(t, p, s, Item{})
	host := p.idle[0].process.Process
	resumed := make(chan error, 1)
	time.AfterFunc(20*time.Millisecond, func() {
		_ = host.Signal(syscall.SIGSTOP)
		time.AfterFunc(2*maxCPU, func() { resumed <- host.Signal(syscall.SIGCONT) })
	})
	for len(resumed) == 0 {
		for _, result := range runAll(t, p, s, make([]Item, 20)...) {
			if result.Failure != "" {
				t.Fatal(result.Failure)
			}
		}
	}
	if err := <-resumed; err != nil {
		t.Fatal(err)
	}
}
