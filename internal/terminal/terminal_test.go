package terminal_test

import (
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/terminal"
)

const hostile = "a\x1b[2J\r\n\t\x7f\u009b\u202e\u2066\u2028b"

func TestTextSpellsOutWhatATerminalWouldObey(t *testing.T) {
	for text, want := range map[string]string{
		hostile:         `a\u001b[2J\u000d\n\u0009\u007f\u009b\u202e\u2066\u2028b`,
		"\x9b":          "\ufffd",
		"blåbær שלום 🎨": "blåbær שלום 🎨",
	} {
		if got := terminal.Text(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestEscapedJSONKeepsItsMeaning(t *testing.T) {
	var stdout strings.Builder
	if err := terminal.New(&stdout, nil).JSON(hostile); err != nil {
		t.Fatal(err)
	}
	var back string
	line := strings.TrimSuffix(stdout.String(), "\n")
	if err := json.Unmarshal([]byte(line), &back); err != nil || back != hostile || terminal.Text(line) != line {
		t.Errorf("%q reads back as %q (%v)", line, back, err)
	}
}

func TestACellStaysInItsRowAndColumn(t *testing.T) {
	var stdout strings.Builder
	table := terminal.New(&stdout, nil).Table("A", "B")
	table.Row("x\ny", "")
	table.Row(terminal.Clip("blåbærsyltetøy", 4), 7)
	if err, want := table.Flush(), "A     B\nx\\ny  -\nblå…  7\n"; err != nil || stdout.String() != want {
		t.Errorf("got %q (%v), want %q", stdout.String(), err, want)
	}
}

func TestProgressShowsNothingOffATerminal(t *testing.T) {
	var stderr strings.Builder
	out := terminal.New(nil, &stderr)
	bar := out.Progress("sending", 10)
	bar.Set(5)
	bar.Clear()
	out.Spin("working")()
	if stderr.Len() > 0 {
		t.Errorf("it wrote %q", stderr.String())
	}
}

func TestDurationHasTwoUnits(t *testing.T) {
	for d, want := range map[time.Duration]string{0: "0s", 200 * time.Second: "3m20s", 61 * time.Minute: "1h01m", 167 * time.Hour: "6d23h"} {
		if got := terminal.Duration(d); got != want {
			t.Errorf("%s gave %s, want %s", d, got, want)
		}
	}
}
