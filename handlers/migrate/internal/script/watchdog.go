package script

import (
	"os"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/dop251/goja"
)

// The statuses with which a host ends itself. Go's runtime uses 2.
const (
	exitCrash  = 2
	exitTime   = 71
	exitMemory = 72
)

// watchdog holds the item that is running to its limits.
type watchdog struct {
	ticker *time.Ticker

	mu      sync.Mutex
	running *goja.Runtime
}

const watchEvery = 5 * time.Millisecond

func newWatchdog() *watchdog {
	w := &watchdog{ticker: time.NewTicker(watchEvery)}
	w.ticker.Stop()
	go w.patrol()
	return w
}

// wake starts the patrol, which an idle host does without.
func (w *watchdog) wake() (rest func()) {
	w.ticker.Reset(watchEvery)
	return w.ticker.Stop
}

func (w *watchdog) watch(vm *goja.Runtime) (done func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running = vm
	return func() { w.watch(nil) }
}

// patrol ends the process with the lock held, so an item that passed a limit
// cannot answer and leave the blame to the next.
func (w *watchdog) patrol() {
	var watched *goja.Runtime
	var began time.Duration
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for range w.ticker.C {
		w.mu.Lock()
		if w.running != watched {
			watched, began = w.running, cpuTime()
		}
		metrics.Read(heap)
		switch used := cpuTime() - began; {
		case watched == nil:
		case heap[0].Value.Uint64() > maxMemory:
			os.Exit(exitMemory)
		case used > maxCPU*3/2: // inside a built-in, which no interrupt reaches
			os.Exit(exitTime)
		case used > maxCPU:
			watched.Interrupt(errTime) // which learns the line
		}
		w.mu.Unlock()
	}
}
