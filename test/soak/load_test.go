//go:build soak && linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/millrace/agent/test/internal/kubelet"
)

const (
	tick = 10 * time.Millisecond
	// rotateEvery leaves an agent at least 40 s to open a file before it is deleted.
	rotateEvery = 10 * time.Second
	// kept is how many rotated files, or pods that have ended, are not deleted yet.
	kept = 6
)

// pace calls write with each tick's share of -rate, and rotate every rotateEvery, until ctx ends.
func pace(ctx context.Context, write func(lines int) error, rotate func() error) (err error) {
	writes, rotations := time.Tick(tick), time.Tick(rotateEvery)
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-writes:
			err = write(max(1, *rate/int(time.Second/tick)))
		case <-rotations:
			err = rotate()
		}
	}
	return err
}

// writeFiles appends to dir/app.log, and rotates it by renaming it. It returns what it wrote.
func writeFiles(ctx context.Context, sender, dir string) (map[stream]int, error) {
	live := filepath.Join(dir, "app.log")
	var written, rotations int
	write := func(lines int) error {
		var text []byte
		for range lines {
			text = fmt.Appendln(text, kubelet.LineText(sender, 0, written))
			written++
		}
		file, err := os.OpenFile(live, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = file.Write(text)
		return errors.Join(err, file.Close())
	}
	err := pace(ctx, write, func() error {
		rotations++
		err := errors.Join(write(1), os.Rename(live, fmt.Sprint(live, ".", rotations)))
		if err != nil || rotations <= kept {
			return err
		}
		return os.Remove(fmt.Sprint(live, ".", rotations-kept))
	})
	return map[stream]int{{sender, 0}: written}, err
}

// runPods runs one container throughout. At each of its rotations a job runs too, so
// that whatever an agent keeps for a deleted pod adds up. It returns what they wrote.
func runPods(ctx context.Context, sender, dir string) (map[stream]int, error) {
	var all []*kubelet.Container
	addPod := func() *kubelet.Container {
		pod := fmt.Sprint(sender, "-", len(all))
		c := &kubelet.Container{Pod: pod, Dir: filepath.Join(dir, "default_"+pod+"_uid", "app")}
		all = append(all, c)
		return c
	}
	service := addPod()
	if err := service.Open(); err != nil {
		return nil, err
	}
	err := pace(ctx, service.Write, func() error {
		job := addPod()
		err := errors.Join(service.Rotate(), job.Open(), job.Write(20), job.Restart(), job.Write(20), job.Exit())
		if jobs := all[1:]; err == nil && len(jobs) > kept {
			return jobs[len(jobs)-1-kept].RemovePod()
		}
		return err
	})
	written := map[stream]int{}
	for _, c := range all {
		for i, lines := range c.Started {
			written[stream{c.Pod, i}] = lines
		}
	}
	return written, errors.Join(err, service.Exit())
}
