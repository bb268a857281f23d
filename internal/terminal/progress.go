package terminal

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Progress is a bar on standard error. It shows only on a terminal.
type Progress struct {
	bar *progressbar.ProgressBar
}

// IsTerminal reports whether stream, a reader or a writer, is a terminal.
func IsTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) //nolint:gosec // a descriptor is small
}

// Progress starts a bar, or a spinner if total is zero for unknown.
func (o *Output) Progress(label string, total int) *Progress {
	screen := io.Discard
	if IsTerminal(o.screen) {
		screen = o.screen
	}
	if total <= 0 {
		total = -1
	}
	return &Progress{progressbar.NewOptions(total,
		progressbar.OptionSetWriter(screen),
		progressbar.OptionSetDescription(Text(label)),
		progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(30),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // no goroutine of its own
		progressbar.OptionClearOnFinish(),
	)}
}

// Set says how much is done.
func (p *Progress) Set(done int) { _ = p.bar.Set(done) } // a bar that cannot be drawn is no failure

// Clear takes the bar off the screen, until the next [Progress.Set]. Call it
// before printing anything else, and at the end.
func (p *Progress) Clear() { _ = p.bar.Clear() }
