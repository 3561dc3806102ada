package event

import "slices"

// A Header is one key of an event and its value.
type Header struct{ Key, Value string }

// Headers are an event's headers. Keys are case-sensitive, and the last of a
// repeated key wins, as it does when Flume reads them into a map.
//
// Headers is a slice because an event has few of them, and building a map for
// each event would cost more than decoding it. As with any slice, copies of an
// event share their headers: clone them before changing only one copy.
type Headers []Header

// Get returns the value of key and whether it is present.
func (h Headers) Get(key string) (string, bool) {
	if i := h.index(key); i >= 0 {
		return h[i].Value, true
	}
	return "", false
}

// Set gives key the value, adding the key if it is absent.
func (h *Headers) Set(key, value string) {
	if i := h.index(key); i >= 0 {
		(*h)[i].Value = value
		return
	}
	*h = append(*h, Header{Key: key, Value: value})
}

// Delete removes every occurrence of key.
func (h *Headers) Delete(key string) {
	*h = slices.DeleteFunc(*h, func(header Header) bool { return header.Key == key })
}

// Map returns the headers in a new map, which is never nil.
func (h Headers) Map() map[string]string {
	m := make(map[string]string, len(h))
	for _, header := range h {
		m[header.Key] = header.Value
	}
	return m
}

// index returns the position of the last header with key, or -1.
func (h Headers) index(key string) int {
	for i, header := range slices.Backward(h) {
		if header.Key == key {
			return i
		}
	}
	return -1
}
