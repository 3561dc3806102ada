package cli

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheVersionIsThatOfTheCodeThatWasBuilt(t *testing.T) {
	agentFrom := func(replacement debug.Module) []*debug.Module {
		return []*debug.Module{{Path: modulePath, Version: "v0.0.0", Replace: &replacement}}
	}
	directory := agentFrom(debug.Module{Path: "../../agent", Version: "(devel)"})
	usersProgram := debug.Module{Path: "other", Version: "v9.0.0"}
	for name, tc := range map[string]struct {
		info debug.BuildInfo
		want string
	}{
		"a tagged checkout":     {debug.BuildInfo{Main: debug.Module{Path: commandModulePath, Version: "v1.2.3"}, Deps: directory}, "v1.2.3"},
		"no repository":         {debug.BuildInfo{Main: debug.Module{Path: commandModulePath, Version: "(devel)"}, Deps: directory}, "devel"},
		"replaced by a clone":   {debug.BuildInfo{Main: usersProgram, Deps: directory}, "devel"},
		"replaced by a git tag": {debug.BuildInfo{Main: usersProgram, Deps: agentFrom(debug.Module{Path: "fork", Version: "v1.2.4"})}, "v1.2.4"},
	} {
		require.Equal(t, tc.want, versionIn(&tc.info), name)
	}
}
