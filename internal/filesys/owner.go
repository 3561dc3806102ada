package filesys

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
)

// CheckOwner fails if one of paths belongs to another user than this process's. It
// passes over a path that it cannot examine, whose use will tell why.
//
// What root creates in another user's data is private to root, so one run under
// sudo would break every later start.
func CheckOwner(paths ...string) error {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		if uid, known := uidOf(info); known && uid != os.Geteuid() {
			return fmt.Errorf("%s belongs to user %s, who could not use the files that this would leave: "+
				"run as that user, or change the owner for good", path, nameOf(uid))
		}
	}
	return nil
}

// nameOf returns the user's name, or else the number.
func nameOf(uid int) string {
	number := strconv.Itoa(uid)
	if u, err := user.LookupId(number); err == nil {
		return u.Username
	}
	return number
}

// CheckOwnerIfRoot is [CheckOwner] for root alone. Others get in only where the permissions
// invite them.
func CheckOwnerIfRoot(paths ...string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return CheckOwner(paths...)
}
