// Package tsclient installs the TypeScript client as a user gets it: from the
// tarball that npm packs. It needs Go, Node.js and npm, and must run within the checkout.
package tsclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

const tarball = "stokerhq-client-0.1.0.tgz" // as examples/cms names it

// Source returns the directory of the client's source.
func Source(ctx context.Context) (string, error) {
	out, err := run(ctx, "", "go", "list", "-f", "{{.Dir}}", "github.com/stokerhq/stoker/jobs")
	if err != nil {
		return "", err
	}
	return filepath.Join(out, "typescript"), nil
}

// Install makes dir, which is empty or an npm project, depend on
// @stokerhq/client, and on any further npm packages. Scripts in dir can then
// import them, and the Azure SDKs. Nothing is written to the checkout.
func Install(ctx context.Context, dir string, packages ...string) error {
	if err := pack(ctx, filepath.Join(dir, tarball)); err != nil {
		return err
	}
	return InstallPackages(ctx, dir, append(packages, "./"+tarball)...)
}

// InstallPackages is [Install] without the client, which takes seconds to build.
func InstallPackages(ctx context.Context, dir string, packages ...string) error {
	manifest := filepath.Join(dir, "package.json")
	_, err := os.Stat(manifest)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.WriteFile(manifest, []byte(`{"private": true}`), 0o644)
	}
	if err != nil {
		return err
	}
	return install(ctx, dir, "install", packages...)
}

func pack(ctx context.Context, to string) error {
	source, err := Source(ctx)
	if err != nil {
		return err
	}
	build, err := os.MkdirTemp(filepath.Dir(to), "build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(build)
	if err := CopySource(build, source); err != nil {
		return err
	}
	if err := install(ctx, build, "ci", "--include=dev"); err != nil {
		return err
	}
	name, err := run(ctx, build, "npm", "pack", "--silent", "--ignore-scripts=false")
	if err != nil {
		return err
	}
	return os.Rename(filepath.Join(build, name), to)
}

// CopySource copies an npm project, without what a developer has installed or built there.
func CopySource(to, from string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == "node_modules" || name == "dist" || name == ".next"):
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, name), 0o755)
		case !entry.Type().IsRegular() || filepath.Ext(name) == ".tgz":
			return nil
		}
		data, err := os.ReadFile(filepath.Join(from, name))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(to, name), data, 0o644)
	})
}

// install runs no dependency's scripts, and asks the registry only for what npm's cache lacks.
func install(ctx context.Context, dir, command string, args ...string) error {
	_, err := run(ctx, dir, "npm", append([]string{command, "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"}, args...)...)
	return err
}

func run(ctx context.Context, dir, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", program, args[0], err, out, &stderr)
	}
	return string(bytes.TrimSpace(out)), nil
}
