// Package flume runs Apache Flume's own agent and client in child JVMs.
//
// Start with [Install], which needs java, javac and mvn on the PATH. Every JVM
// ends when it is closed or when this process does, however that happens.
package flume

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"example.com/millrace/interop"
)

// Latest is the newest version of Flume that the project is tested against.
const Latest = "1.11.0"

// A Release is one version of Flume, ready to run.
type Release struct {
	Version string
	dir     string // holds lib and classes
}

// Install fetches the jars of a version of Flume through Maven, and compiles
// the programs that drive it. The result is kept in the user's cache folder.
func Install(ctx context.Context, version string) (*Release, error) {
	for _, tool := range []string{"java", "javac", "mvn"} {
		if _, err := exec.LookPath(tool); err != nil {
			return nil, fmt.Errorf("flume: install Maven and a JDK of version 17 or later: %w", err)
		}
	}
	dir, err := cacheDir(version)
	if err != nil {
		return nil, fmt.Errorf("flume: %w", err)
	}
	if !exists(dir) {
		if err := build(ctx, version, dir); err != nil {
			return nil, fmt.Errorf("flume: installing %s: %w", version, err)
		}
	}
	return &Release{Version: version, dir: dir}, nil
}

// cacheDir names a folder after all that goes into it, so that it is never stale.
func cacheDir(version string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	err = fs.WalkDir(interop.Java, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := interop.Java.ReadFile(path)
		sum.Write(text)
		return err
	})
	return filepath.Join(cache, "millrace", fmt.Sprintf("flume-%s-%.6x", version, sum.Sum(nil))), err
}

// build makes dir appear whole or not at all, since other processes share it.
func build(ctx context.Context, version, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), "unfinished-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work) //nolint:errcheck // what stays behind is only cache
	if err := os.CopyFS(work, interop.Java); err != nil {
		return err
	}
	sources, err := fs.Glob(interop.Java, "java/*.java")
	if err != nil {
		return err
	}
	for _, args := range [][]string{
		{"mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies",
			"-Dflume.version=" + version, "-DincludeScope=runtime", "-DoutputDirectory=lib"},
		append([]string{"javac", "--release", "17", "-Xlint:all", "-Werror", "-proc:none",
			"-classpath", filepath.Join("lib", "*"), "-d", "classes"}, sources...),
	} {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Dir = work
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", args[0], err, out)
		}
	}
	if err := os.Rename(work, dir); err != nil && !exists(dir) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
