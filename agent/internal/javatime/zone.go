package javatime

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"sync"
	"time"
)

// Zone returns the zone with a Java name: a region such as Asia/Shanghai, UTC, one of
// TimeZone's short ids such as PST, or an offset such as +08:00 or GMT+8.
func Zone(name string) (*time.Location, error) {
	name = cmp.Or(shortIDs[name], name)
	if hmm := threeDigitOffset.FindStringSubmatch(name); hmm != nil {
		name = hmm[1] + "0" + hmm[2]
	}
	if strings.ContainsAny(name, "+-") {
		r := parseState{rest: name}
		if r.zoneOffset() && r.rest == "" {
			return r.zone, nil
		}
	}
	return region(name)
}

var (
	threeDigitOffset = regexp.MustCompile(`^(GMT[+-])(\d{3})$`)
	// notTimeZoneID matches the offsets that do not begin with GMT, and the names that
	// only Go or the zone database has.
	notTimeZoneID = regexp.MustCompile(`^(?:(?:UTC?)?[+-]|posix|right/|(?:Local|localtime|ROC)$)`)
)

// IsTimeZoneID reports whether java.util.TimeZone knows a name that [Zone] accepts. It
// gives GMT for any other, without an error.
func IsTimeZoneID(name string) bool { return !notTimeZoneID.MatchString(name) }

// shortIDs are those of java.time.ZoneId.SHORT_IDS that the zone database lacks.
//
//nolint:misspell // these are zone IDs, not words
var shortIDs = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires", "ART": "Africa/Cairo",
	"AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka", "CAT": "Africa/Harare",
	"CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa",
	"ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo",
	"MIT": "Pacific/Apia", "NET": "Asia/Yerevan", "NST": "Pacific/Auckland", "PLT": "Asia/Karachi",
	"PNT": "America/Phoenix", "PRT": "America/Puerto_Rico", "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal",
	"VST": "Asia/Ho_Chi_Minh",
}

// regions holds the zones that were loaded, since each load reads a file.
var regions sync.Map

func region(name string) (*time.Location, error) {
	if zone, ok := regions.Load(name); ok {
		return zone.(*time.Location), nil
	}
	// Other spellings of a file's path would each add an entry to regions.
	if name == "" || strings.Contains(name, "//") || strings.Contains(name, ".") {
		return nil, errors.New("unknown time zone")
	}
	zone, err := time.LoadLocation(name)
	if err == nil {
		regions.Store(strings.Clone(name), zone)
	}
	return zone, err
}

func (r *parseState) zoneID() bool {
	end := strings.IndexFunc(r.rest, func(c rune) bool {
		return c > 'z' || !isLetter(byte(c)) && !strings.ContainsRune("0123456789/_+-", c)
	})
	if end < 0 {
		end = len(r.rest)
	}
	zone, err := region(strings.Clone(r.rest[:end]))
	r.zone, r.rest = zone, r.rest[end:]
	return err == nil
}

// usZones are the abbreviations that both dialects agree on, with their hours
// from UTC. Most others name more than one zone.
var usZones = []struct {
	name  string
	hours int
}{{"EST", -5}, {"EDT", -4}, {"CST", -6}, {"CDT", -5}, {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7}}

// zoneOffset reads any spelling of an offset, whichever the pattern has.
func (r *parseState) zoneOffset() bool {
	for _, z := range usZones {
		if r.skip(z.name) {
			r.zone = time.FixedZone("", z.hours*3600)
			return true
		}
	}
	r.zone = time.UTC
	if r.skip("Z") {
		return true
	}
	named := r.skip("UTC") || r.skip("GMT") || r.skip("UT")
	sign := 1
	if r.skip("-") {
		sign = -1
	} else if !r.skip("+") {
		return named
	}
	hours, count := r.digits(2)
	colon := r.skip(":")
	minutes, minuteDigits := r.digits(2)
	r.zone = time.FixedZone("", sign*(hours*3600+minutes*60))
	return count > 0 && hours < 24 && minutes < 60 && (minuteDigits == 2 || minuteDigits == 0 && !colon)
}

// inZone returns the instant at which clocks in zone show wall. Where they show
// it twice or never, [time.Date] promises nothing, and the dialects differ.
func inZone(wall time.Time, zone *time.Location, dialect Dialect) (time.Time, error) {
	const nearby = 24 * time.Hour
	byOffsetAt := func(distance time.Duration) (t time.Time, valid bool) {
		_, assumed := wall.Add(distance).In(zone).Zone()
		t = wall.Add(-time.Duration(assumed) * time.Second).In(zone)
		_, actual := t.Zone()
		return t, actual == assumed
	}
	first, firstValid := byOffsetAt(-nearby)
	last, lastValid := byOffsetAt(nearby)
	switch {
	case firstValid && dialect == Joda:
		return first, nil
	case lastValid:
		return last, nil
	case dialect == Joda:
		return time.Time{}, errors.New("the time does not exist in this zone, because of a change in its UTC offset")
	}
	return first, nil
}
