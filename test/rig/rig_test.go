package rig_test

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"

	"github.com/stokerhq/stoker/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const parrot = "github.com/stokerhq/stoker/test/rig/testdata/parrot"

// spy is a test whose failure is only noted.
type spy struct {
	testing.TB
	log      string
	failed   bool
	cleanups []func()
}

func (s *spy) Cleanup(f func())                  { s.cleanups = append(s.cleanups, f) }
func (s *spy) Failed() bool                      { return s.failed }
func (s *spy) Logf(format string, args ...any)   { s.log += fmt.Sprintf(format, args...) }
func (s *spy) Errorf(format string, args ...any) { s.Logf(format, args...); s.failed = true }
func (s *spy) Fatalf(format string, args ...any) { s.Errorf(format, args...); runtime.Goexit() }

func watch(t *testing.T, test func(t testing.TB)) *spy {
	s, done := &spy{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(s)
	}()
	<-done
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	return s
}

func (s *spy) wantFailure(text string) {
	s.Helper()
	if !s.failed || !strings.Contains(s.log, text) {
		s.TB.Errorf("failed = %v with the log %q, want a failure that shows %q", s.failed, s.log, text)
	}
}

func table(t testing.TB, connection string) *aztables.Client {
	t.Helper()
	service, err := aztables.NewServiceClientFromConnectionString(connection, nil)
	if err != nil {
		t.Fatalf("connect: %v", err)
	}
	return service.NewClient("Things")
}

func TestEachAccountIsFreshAndDirectBypassesTheProxy(t *testing.T) {
	for range 2 {
		a := rig.New(t)
		if _, err := table(t, a.Direct).CreateTable(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		if _, err := table(t, a.ConnectionString()).AddEntity(t.Context(), []byte(`{"PartitionKey":"p","RowKey":"r"}`), nil); err != nil {
			t.Fatal(err)
		}
		if calls := a.Proxy.Stats().Calls; calls != 1 {
			t.Errorf("the proxy saw %d calls, want 1", calls)
		}
	}
}

func TestAViolationFailsTheTestUnlessAllowed(t *testing.T) {
	violate := func(t testing.TB, a *rig.Account) {
		_, _ = table(t, a.ConnectionString()).AddEntity(t.Context(), []byte(`{"PartitionKey":"p","RowKey":"r","a-b":1}`), nil)
	}
	watch(t, func(t testing.TB) { violate(t, rig.New(t)) }).wantFailure("PropertyNameInvalid")

	a := rig.New(t)
	a.AllowViolations()
	violate(t, a)
}

func TestWaitingInVainSaysForWhat(t *testing.T) {
	watch(t, func(t testing.TB) {
		rig.Within(t, time.Millisecond, "pigs to fly", func() bool { return false })
	}).wantFailure("waiting for pigs to fly")
}

func TestRunReturnsOutputAndExitCode(t *testing.T) {
	got := rig.NewCommand(t, rig.Build(t, parrot), "echo").WithStdin("hello").Run()
	if want := (rig.Result{Stdout: "hello", Stderr: "done", ExitCode: 3}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBuildNamesTheBinaryOfAPathThatEndsInADot(t *testing.T) {
	if got := rig.NewCommand(t, rig.Build(t, "./testdata/parrot/."), "echo").WithStdin("hello").Run(); got.Stdout != "hello" {
		t.Errorf("got %+v", got)
	}
}

func TestAProgramGetsTheAccountAndNoneOfTheDevelopersSettings(t *testing.T) {
	for _, name := range []string{"AZURE_CLIENT_ID", "STOKER_QUEUE", "OTEL_SERVICE_NAME"} {
		t.Setenv(name, "inherited-by-mistake")
	}
	a := rig.New(t)
	env := a.Program(rig.Build(t, parrot), "env").WithEnv("STOKER_MODULES=oc").Run().Stdout
	for text, want := range map[string]bool{
		"inherited-by-mistake": false,
		"STOKER_MODULES=oc":    true,
		"AZURE_STORAGE_CONNECTION_STRING=" + a.ConnectionString(): true,
	} {
		if got := strings.Contains(env, text); got != want {
			t.Errorf("the environment holds %q: %v, want %v", text, got, want)
		}
	}
}

func startWaiting(t testing.TB, text string) *rig.Process {
	p := rig.NewCommand(t, rig.Build(t, parrot), "wait", text).Start()
	rig.Eventually(t, "the process to start", func() bool { return strings.Contains(p.Log(), text) })
	return p
}

func TestASignalReachesTheProcess(t *testing.T) {
	p := startWaiting(t, "ready")
	p.Signal(os.Kill) // the only one that Windows has too
	if p.Wait().ExitCode == 0 {
		t.Error("a killed process reported success")
	}
}

func TestAFailedTestKillsItsProcessAndShowsItsLog(t *testing.T) {
	var p *rig.Process
	watch(t, func(t testing.TB) {
		p = startWaiting(t, "last words")
		t.Errorf("something else went wrong")
	}).wantFailure("wrote:\nlast words")
	if !p.Exited() {
		t.Error("the process outlived its test")
	}
}

func TestARaceInAKilledProcessFailsTheTest(t *testing.T) {
	watch(t, func(t testing.TB) { startWaiting(t, "WARNING: DATA RACE").Kill() }).wantFailure("has a data race")
}
