package hdfs

import (
	"fmt"
	"time"

	"example.com/millrace/agent/internal/javatime"
)

// parseZone also notes a name that Flume does not know, and so takes for GMT.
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
	return fmt.Sprintf("Flume does not know this spelling and uses GMT, while here it is obeyed, so times in paths shift by %s when you switch: "+
		"write GMT to keep Flume's paths, or GMT%[1]s to mean this offset in both", time.Now().In(s.escapes.Zone).Format("-07:00"))
}
