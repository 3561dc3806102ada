package containerlog

import (
	"os"
	"regexp"
)

// maxHostname is the length to which the kubelet cuts a pod's name.
const maxHostname = 63

// terminationLog matches the file that the kubelet mounts into every container. Its
// directory may be the root of a disk, so only the end of its path is certain.
var terminationLog = regexp.MustCompile(`/([0-9a-f-]{32,36})/containers/([^/ ]+)/[0-9a-z]+ `)

// IsSelf returns a function that reports whether this process runs in a container.
func IsSelf() func(Container) bool {
	// Outside a pod, either may fail or match nothing.
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	hostname, _ := os.Hostname()
	return isSelf(mounts, hostname)
}

// isSelf prefers the mounts, since a pod in the node's network has the node's name.
func isSelf(mounts []byte, hostname string) func(Container) bool {
	if found := terminationLog.FindSubmatch(mounts); found != nil {
		uid, name := string(found[1]), string(found[2])
		return func(c Container) bool { return c.PodUID == uid && c.Name == name }
	}
	return func(c Container) bool { return c.Pod[:min(len(c.Pod), maxHostname)] == hostname }
}
