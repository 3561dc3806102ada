package measure

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// ProcField returns a value from a file in Linux's /proc, or "" if there is none.
func ProcField(file, name string) string {
	text, _ := os.ReadFile("/proc/" + file) // other systems have no /proc
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// PeakMemory returns the peak resident bytes of a running process, or 0 if unknown.
// The figure from wait4 is unusable, because it starts at the size of the parent.
func PeakMemory(pid int) float64 { return memoryField(pid, "VmHWM") }

// ResidentMemory returns the resident bytes of a running process, or 0 if unknown.
func ResidentMemory(pid int) float64 { return memoryField(pid, "VmRSS") }

func memoryField(pid int, name string) float64 {
	kB, _ := strconv.ParseFloat(strings.TrimSuffix(ProcField(fmt.Sprint(pid, "/status"), name), " kB"), 64)
	return kB * 1024
}

// CPUTime returns the CPU time that a running process has used, or 0 if unknown.
func CPUTime(pid int) time.Duration {
	const tick = 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 13 {
		return 0
	}
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * tick
}

// A Stopwatch measures the elapsed time and the CPU time of a running process.
type Stopwatch struct {
	pid   int
	began time.Time
	cpu   time.Duration
}

// StartStopwatch starts to time a process.
func StartStopwatch(pid int) Stopwatch { return Stopwatch{pid, time.Now(), CPUTime(pid)} }

// Sample returns the cost of the events that the process has handled since the start.
func (w Stopwatch) Sample(events int64) Sample {
	s := NewSample(events, time.Since(w.began), CPUTime(w.pid)-w.cpu)
	s.Memory = PeakMemory(w.pid)
	return s
}
