package containerlog

import (
	"path/filepath"
	"strings"
)

// A Container is one container of a pod.
type Container struct {
	Namespace, Pod, PodUID, Name string
}

// ContainerAt returns the container whose logs the kubelet keeps in dir, which ends in
// NAMESPACE_POD_UID/CONTAINER. None of those may contain an underscore.
func ContainerAt(dir string) (c Container, ok bool) {
	pod := strings.Split(filepath.Base(filepath.Dir(dir)), "_")
	if len(pod) != 3 {
		return Container{}, false
	}
	return Container{Namespace: pod[0], Pod: pod[1], PodUID: pod[2], Name: filepath.Base(dir)}, true
}
