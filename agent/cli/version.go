package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
)

const (
	modulePath        = "example.com/millrace/agent"
	commandModulePath = "example.com/millrace/cmd/millrace"
)

// release is set by the Makefile to the repository's tag. Go itself records only
// a tag that starts with the main module's directory.
var release string

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), versionLine())
			return err
		},
	}
}

func versionLine() string {
	return fmt.Sprintf("millrace %s (%s, %s/%s)", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func version() string {
	info, _ := debug.ReadBuildInfo()
	return cmp.Or(release, versionIn(info))
}

// versionIn looks among the dependencies too, for a user's own binary.
func versionIn(info *debug.BuildInfo) string {
	const unknown = "devel"
	if info == nil {
		return unknown
	}
	for _, module := range slices.Concat([]*debug.Module{&info.Main}, info.Deps) {
		if module.Path != commandModulePath && module.Path != modulePath {
			continue
		}
		// The version that go.mod requires says nothing about its replacement.
		built := cmp.Or(module.Replace, module).Version
		if built != "" && built != "(devel)" {
			return built
		}
	}
	return unknown
}
