// Package jvm builds Java programs on jars from Maven, and runs them as child
// processes that respond to each line of JSON with another.
package jvm

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// shared is compiled into every project.
//
//go:embed java/*.java
var shared embed.FS

// A Project is a set of Java programs and their Maven dependencies.
type Project struct {
	Name    string
	Version string // the property peer.version of the pom
	Profile string // a profile of the pom, if any
	// Files holds pom.xml, which must name Gson, and the directory java, whose classes are in the package millrace.
	Files fs.FS
}

// A Build is a project that is ready to run.
type Build struct {
	name string
	dir  string // holds lib and classes
}

// Install fetches a project's jars and compiles its programs, which needs java,
// javac and mvn on the PATH. The result is kept in the user's cache directory.
func Install(ctx context.Context, p Project) (*Build, error) {
	for _, tool := range []string{"java", "javac", "mvn"} {
		if _, err := exec.LookPath(tool); err != nil {
			return nil, fmt.Errorf("%s: install Maven and a JDK of version 17 or later: %w", p.Name, err)
		}
	}
	dir, err := p.cacheDir()
	if err == nil && !exists(dir) {
		err = p.build(ctx, dir)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: installing %s: %w", p.Name, p.Version, err)
	}
	return &Build{name: p.Name, dir: dir}, nil
}

// cacheDir returns a directory named by a hash of the build's inputs, so that it is never stale.
func (p Project) cacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	sum.Write([]byte(p.Profile))
	for _, files := range []fs.FS{shared, p.Files} {
		err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := fs.ReadFile(files, path)
			sum.Write(text)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return filepath.Join(cache, "millrace", fmt.Sprintf("%s-%s-%.6x", p.Name, p.Version, sum.Sum(nil))), nil
}

// build creates dir atomically, because other processes share the cache.
func (p Project) build(ctx context.Context, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), "unfinished-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work) //nolint:errcheck // a leftover only takes space in the cache
	for _, files := range []fs.FS{shared, p.Files} {
		if err := os.CopyFS(work, files); err != nil {
			return err
		}
	}
	sources, err := fs.Glob(os.DirFS(work), "java/*.java")
	if err != nil {
		return err
	}
	resolve := []string{
		"mvn", "--batch-mode", "--quiet", "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies",
		"-Dpeer.version=" + p.Version, "-DincludeScope=runtime", "-DoutputDirectory=lib",
	}
	if p.Profile != "" {
		resolve = append(resolve, "--activate-profiles", p.Profile)
	}
	compile := append([]string{
		"javac", "--release", "17", "-Xlint:all", "-Werror", "-proc:none", "-classpath", filepath.Join("lib", "*"), "-d", "classes",
	}, sources...)
	for _, args := range [][]string{resolve, compile} {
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
