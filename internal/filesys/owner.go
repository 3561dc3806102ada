package filesys

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
)

// CheckOwner fails if one of paths belongs to a user other than this process's. It
// skips a path that it cannot examine, since using that path will give a better error.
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
			return fmt.Errorf("%s belongs to user %s, who would be unable to use the files that this process would create: "+
				"run as that user, or change the owner", path, nameOf(uid))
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

// CheckOwnerIfRoot is [CheckOwner] for root only. Other users are already limited by
// the permissions.
func CheckOwnerIfRoot(paths ...string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return CheckOwner(paths...)
}
