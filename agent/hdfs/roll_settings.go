package hdfs

import (
	"fmt"
	"math"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// notSet is the value of a roll key until Configure chooses its default.
const notSet = math.MinInt64

const (
	flumeRollSize, flumeRollCount = 1024, 10
	wholeFileRollSize             = 128 << 20

	// A whole file below these limits costs more in requests and metadata than in storage.
	tinyFileBytes  = 1 << 20
	tinyFileEvents = 5000

	raiseCapacity = "raise the channel's capacity and byteCapacity"
)

// configureRolling sets the defaults of the roll keys, and warns of those that force
// tiny whole files.
func (s *sink) configureRolling(setup *component.Setup) {
	size, count := int64(flumeRollSize), int64(flumeRollCount)
	if s.wholeFiles {
		size, count = wholeFileRollSize, 0
		s.hasWholeFileDefaults = s.rollSize == notSet || s.rollCount == notSet
	}
	if s.rollSize == notSet {
		s.rollSize = size
	}
	if s.rollCount == notSet {
		s.rollCount = count
	}
	if !s.wholeFiles {
		return
	}
	if 0 < s.rollCount && s.rollCount < tinyFileEvents {
		setup.Warn(keyRollCount, "forces tiny files, which are slow and costly to write and to query: set it to 0, and let "+
			keyRollInterval+" and "+keyRollSize+" decide")
	}
	if 0 < s.rollSize && s.rollSize < tinyFileBytes {
		setup.Warn(keyRollSize, "forces tiny files, which are slow and costly to write and to query: set it to 134217728 (128 MiB)")
	}
	if s.rollInterval > component.MaxDeferTime {
		setup.Warn(keyRollInterval, fmt.Sprintf("is lowered to %d seconds, since events stay in the channel until their file is finished",
			component.MaxDeferTime/time.Second))
	}
}

// inspectCapacity warns of a channel that cannot hold a file of a useful size.
func (s *sink) inspectCapacity(flow component.Flow) []config.Warning {
	if !s.wholeFiles || flow.Drained == nil {
		return nil
	}
	fill := flow.Drained.Fill()
	var most string
	switch events, bytes := fill.Capacity/2, fill.ByteCapacity/2; {
	case fill.Capacity > 0 && events < tinyFileEvents:
		most = fmt.Sprintf("%d events", max(events, int64(s.batchSize)))
	case fill.ByteCapacity > 0 && bytes < tinyFileBytes:
		most = fmt.Sprintf("%d bytes", bytes)
	default:
		return nil
	}
	return []config.Warning{{Key: keyPath, Message: "files will have at most about " + most + ", because events stay in the channel until " +
		"their file is finished, and the events of open files may fill only half of the channel: " + raiseCapacity + ", or remove those keys"}}
}

// noteEarlyFinish warns if a full channel keeps having the open files finished while they are tiny.
func (u *uploader) noteEarlyFinish(files int, bodyBytes int64) {
	const enough = 10
	u.tinyInARow++
	if bodyBytes >= int64(files)*tinyFileBytes {
		u.tinyInARow = 0
	}
	if u.tinyInARow >= enough && time.Since(u.warnedOfTiny) >= time.Hour {
		u.warnedOfTiny = time.Now()
		u.log.Warn("files are tiny, because the sink must finish its open files whenever their events fill half of the channel; "+
			raiseCapacity+", or use fewer buckets", "files", files, "bytes", bodyBytes)
	}
}
