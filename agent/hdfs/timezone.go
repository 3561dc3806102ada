package hdfs

import (
	"fmt"
	"time"

	"example.com/millrace/agent/internal/javatime"
)

// parseZone also records whether Flume would fail to recognize the name, and use GMT.
func (s *sink) parseZone(name string) (*time.Location, error) {
	zone, err := javatime.Zone(name)
	if err != nil {
		return nil, err
	}
	_, offset := time.Now().In(zone).Zone()
	s.zoneIsGMTInFlume = !javatime.IsTimeZoneID(name) && offset != 0
	return zone, nil
}

func (s *sink) zoneWarning() string {
	return fmt.Sprintf("Flume does not recognize this zone and uses GMT, but Millrace applies it, so times in paths differ from Flume's by %s: "+
		"use GMT to keep Flume's paths, or GMT%[1]s to get this offset in both", time.Now().In(s.escapes.Zone).Format("-07:00"))
}
