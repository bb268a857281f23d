package script

import (
	"cmp"
	"os"
	"runtime"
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
	began   time.Duration // the processor time when the patrol first saw it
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

// watch runs one item.
func (w *watchdog) watch(vm *goja.Runtime, run func()) {
	w.mu.Lock()
	w.running, w.began = vm, 0
	w.mu.Unlock()
	run()
	w.mu.Lock()
	defer w.mu.Unlock()
	checkMemory() // or one quick allocation would be blamed on the next item
	w.running = nil
}

// sweep frees what earlier items have left, if that is enough to count against the next.
func sweep() {
	if heap() > maxMemory/2 {
		runtime.GC()
	}
}

// patrol ends the process with the lock held, so an item that passed a limit
// cannot answer and leave the blame to the next.
func (w *watchdog) patrol() {
	for range w.ticker.C {
		w.mu.Lock()
		if w.running != nil {
			checkMemory()
			w.checkTime()
		}
		w.mu.Unlock()
	}
}

func checkMemory() {
	if heap() > maxMemory {
		os.Exit(exitMemory)
	}
}

func (w *watchdog) checkTime() {
	now := cpuTime()
	w.began = cmp.Or(w.began, now)
	switch used := now - w.began; {
	case used > maxCPU*3/2: // inside a built-in, which no interrupt reaches
		os.Exit(exitTime)
	case used > maxCPU:
		w.running.Interrupt(errTime) // which learns the line
	}
}

func heap() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
