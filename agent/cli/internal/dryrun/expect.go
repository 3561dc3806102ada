package dryrun

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	fieldError     = "error"
	fieldDroppedBy = "dropped_by"
	// anyValue matches a header or a destination that differs from run to run.
	anyValue = "*"
)

// An Expectation is a result as [Result.AppendJSON] writes it. Headers, channels and
// destinations are compared only if it has them.
type Expectation struct {
	Body          *string           `json:"body,omitzero"`
	BodyBase64    *string           `json:"body_base64,omitzero"`
	Headers       map[string]string `json:"headers,omitzero"`
	HeadersBase64 map[string]string `json:"headers_base64,omitzero"`
	Channels      []string          `json:"channels,omitzero"`
	Destinations  map[string]string `json:"destinations,omitzero"`
	Refused       map[string]string `json:"refused,omitzero"`
	DroppedBy     *string           `json:"dropped_by,omitzero"`
	Error         *string           `json:"error,omitzero"`
}

// ParseExpectations reads one from each line that is not blank.
func ParseExpectations(content []byte) (all []Expectation, err error) {
	err = eachLine(content, func(line []byte) error {
		if isBlank(line) {
			return nil
		}
		want, err := parseExpectation(string(line))
		all = append(all, want)
		return err
	})
	return all, err
}

func parseExpectation(line string) (want Expectation, err error) {
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.DisallowUnknownFields() // a misspelled field would never be compared
	if err := decoder.Decode(&want); err != nil {
		return want, fmt.Errorf("want a JSON object in the format that --json prints: %w", err)
	}
	if strings.TrimSpace(line[decoder.InputOffset():]) != "" {
		return want, errors.New("want one object on each line")
	}
	outcomes := slices.DeleteFunc([]*string{want.Body, want.BodyBase64, want.DroppedBy, want.Error}, func(s *string) bool { return s == nil })
	if len(outcomes) != 1 {
		return want, errors.New(`want exactly one of "body", "dropped_by" and "error"`)
	}
	return want, nil
}

// Differences describes each way in which r is not as expected.
func (want *Expectation) Differences(r *Result) (differences []string) {
	got, _ := parseExpectation(string(r.AppendJSON(nil))) // it has just been written
	compare := func(what string, got, want *string, matches func(got, want string) bool) {
		if (got == nil) != (want == nil) || got != nil && !matches(*got, *want) {
			differences = append(differences, fmt.Sprintf("%s is %s, want %s", what, quote(got), quote(want)))
		}
	}
	compareEach := func(what string, got, want map[string]string, matches func(got, want string) bool) {
		names := slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(want))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			compare(what+" "+name, lookUp(got, name), lookUp(want, name), matches)
		}
	}

	compare(fieldError, got.Error, want.Error, strings.Contains)
	compare(fieldDroppedBy, got.DroppedBy, want.DroppedBy, isEqual)
	if differences != nil || got.Channels == nil {
		return differences
	}
	compare("body", got.Body, want.Body, isEqual)
	compare("body_base64", got.BodyBase64, want.BodyBase64, isEqual)
	if want.Headers != nil {
		compareEach("header", got.Headers, want.Headers, isEqualOrAny)
		compareEach("base64 header", got.HeadersBase64, want.HeadersBase64, isEqualOrAny)
	}
	if want.Channels != nil {
		compare("channels", sortedList(got.Channels), sortedList(want.Channels), isEqual)
	}
	if want.Destinations != nil {
		compareEach("the destination of", got.Destinations, want.Destinations, isEqualOrAny)
	}
	compareEach("the refusal by", got.Refused, want.Refused, strings.Contains)
	return differences
}

func isEqual(got, want string) bool      { return got == want }
func isEqualOrAny(got, want string) bool { return got == want || want == anyValue }

func sortedList(names []string) *string {
	return new(strings.Join(slices.Sorted(slices.Values(names)), " "))
}

func lookUp(values map[string]string, name string) *string {
	if value, ok := values[name]; ok {
		return &value
	}
	return nil
}

func quote(value *string) string {
	if value == nil {
		return "none"
	}
	return "`" + *value + "`"
}
