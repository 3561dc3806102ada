//go:build !unix

package plan

import "os/exec"

// runInGroup runs cmd. There is no process group to end here.
func runInGroup(cmd *exec.Cmd) error { return cmd.Run() }
