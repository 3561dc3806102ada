package dryrun

import (
	"encoding/json"

	"example.com/millrace/agent/internal/eventjson"
)

// AppendJSON appends r as one object, with no newline.
func (r *Result) AppendJSON(dst []byte) []byte {
	switch {
	case r.Err != nil:
		return appendValue(dst, map[string]string{fieldError: r.Err.Error()})
	case r.DroppedBy != "":
		return appendValue(dst, map[string]string{fieldDroppedBy: r.DroppedBy})
	}
	route := struct {
		Channels     []string          `json:"channels"`
		Destinations map[string]string `json:"destinations,omitempty"`
		Refused      map[string]string `json:"refused,omitempty"`
	}{[]string{}, map[string]string{}, map[string]string{}}
	for _, channel := range r.Channels {
		route.Channels = append(route.Channels, channel.Name)
		for _, sink := range channel.Sinks {
			if sink.Err != nil {
				route.Refused[sink.Name] = sink.Err.Error()
			} else if sink.Destination != "" {
				route.Destinations[sink.Name] = sink.Destination
			}
		}
	}
	// Join the two objects.
	dst = eventjson.Append(dst, r.Out)
	dst[len(dst)-1] = ','
	return append(dst, appendValue(nil, route)[1:]...)
}

func appendValue(dst []byte, value any) []byte {
	text, _ := json.Marshal(value) // strings cannot fail
	return append(dst, text...)
}
