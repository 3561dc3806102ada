//go:build unix && !linux

package procgroup

import "syscall"

func leaderAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// adoptOrphans leaves orphans to init.
func adoptOrphans() (stop func()) { return func() {} }
