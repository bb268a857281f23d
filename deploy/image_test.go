//go:build deploy

package deploy

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stokerhq/stoker/test/rig"
)

// builder is a Buildah with a store of its own, which needs root but no daemon and no registry.
type builder struct {
	t     *testing.T
	store string
}

func (b builder) command(args ...string) *rig.Command {
	flags := []string{"--root", b.store + "/root", "--runroot", b.store + "/run", "--storage-driver", "vfs"}
	return tool(b.t, "buildah", append(flags, args...)...).WithEnv("BUILDAH_ISOLATION=chroot")
}

// run has no limit but the test's own, since compiling from nothing outlasts the rig's patience.
func (b builder) run(args ...string) string {
	b.t.Helper()
	c := b.command(args...)
	cmd := exec.CommandContext(b.t.Context(), c.Path, c.Args...)
	var log strings.Builder
	cmd.Env, cmd.Stderr = c.Env, &log
	out, err := cmd.Output()
	if err != nil {
		b.t.Fatalf("buildah %s: %v\n%s%s", strings.Join(args, " "), err, out, &log)
	}
	return strings.TrimSpace(string(out))
}

// standIn makes an image that stands for Go's own, and trusts only the given
// authority. It returns the flags that lend it this machine's shell, Go and caches.
func (b builder) standIn(name string, authority []byte) (mounts []string) {
	succeed(b.t, tool(b.t, "go", "mod", "download"))
	env := fromJSON[map[string]string](b.t, succeed(b.t, tool(b.t, "go", "env", "-json")).Stdout)
	dir := b.t.TempDir()
	write(b.t, dir, "ca-certificates.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority})))
	write(b.t, dir, "Dockerfile", `FROM scratch
COPY ca-certificates.crt /etc/ssl/certs/
ENV PATH=/goroot/bin:/bin GOMODCACHE=/modules GOCACHE=/cache GOTMPDIR=/scratch GOPROXY=off GOTOOLCHAIN=local`)
	b.run("bud", "--tag", name, dir)

	volumes := []string{env["GOROOT"] + ":/goroot:ro", env["GOMODCACHE"] + ":/modules", env["GOCACHE"] + ":/cache", b.t.TempDir() + ":/scratch"}
	for _, system := range []string{"/bin", "/lib", "/lib64"} {
		if path, err := filepath.EvalSymlinks(system); err == nil {
			volumes = append(volumes, path+":"+system+":ro")
		}
	}
	for _, volume := range volumes {
		mounts = append(mounts, "--volume", volume)
	}
	return mounts
}

func TestTheImageBuildsAndAppliesAJob(t *testing.T) {
	account := rig.New(t)
	queues, err := url.Parse(account.Proxy.Queue)
	check(t, err)
	secure := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: queues.Scheme, Host: queues.Host}))
	t.Cleanup(secure.Close)

	b := builder{t, t.TempDir()}
	mounts := b.standIn("builder", secure.Certificate().Raw)
	b.run(slices.Concat([]string{"bud", "--pull-never", "--tag", "stoker", "--build-arg", "BUILDER=builder", "--build-arg", "VERSION=v1.2.3"}, mounts, []string{".."})...)

	config := at(fromJSON[any](t, b.run("inspect", "--type", "image", "stoker")), "OCIv1/config")
	expect(t, config, map[string]any{"User": "65532:65532", "Entrypoint": []string{"/stoker"}, "Cmd": []string{"run"}})
	env := fmt.Sprint(at(config, "Env"))
	checkVariables(t, env)
	if !strings.Contains(env, "STOKER_LISTEN=:9464") {
		t.Errorf("the image's variables, %s, do not have it listen on all addresses", env)
	}

	// The image has no C library, no time zone files and no way to the queues but TLS.
	container := b.run("from", "--pull-never", "stoker")
	stoker := func(args ...string) *rig.Command {
		return b.command(slices.Concat([]string{"run", container, "--", "/stoker"}, args,
			[]string{"--connection-string", account.ConnectionString(), "--queue-endpoint", secure.URL + queues.Path})...)
	}
	succeed(t, stoker("setup"))
	succeed(t, stoker("enqueue").WithStdin(`{"type":"content.save","data":{"tenant":"north","type":"Page","id":"home","fields":{"title":"Welcome"}}}`))
	log := succeed(t, stoker("run", "--drain", "--listen", anyPort, "--schedule-ledger-prune", "TZ=Europe/Oslo 0 3 * * *")).Stderr
	if !strings.Contains(log, `"version":"v1.2.3"`) {
		t.Errorf("the log is not JSON that names the version:\n%s", log)
	}
	if item := succeed(t, account.Command("content", "get", "north", "Page", "home")).Stdout; !strings.Contains(item, "Welcome") {
		t.Errorf("the item is %s, want the one that was saved", item)
	}
}
