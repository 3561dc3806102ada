package jsonbatch_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/source/internal/jsonbatch"
)

var errSpent = errors.New("spent")

type allowance int

func (a *allowance) Take(bytes int) error {
	if *a -= allowance(bytes); *a < 0 {
		return errSpent
	}
	return nil
}

type headers = map[string]string

type plain struct {
	Headers headers `json:"headers"`
	Body    string  `json:"body"`
}

func decode(t *testing.T, text string) ([]plain, error) {
	t.Helper()
	buf := []byte(text)
	batch, err := jsonbatch.Decode(buf, new(allowance(1<<30)))
	clear(buf)
	var got []plain
	for _, e := range batch.Events {
		require.Len(t, e.Body, cap(e.Body))
		require.Len(t, e.Headers, cap(e.Headers))
		p := plain{Body: string(e.Body)}
		if len(e.Headers) > 0 {
			p.Headers = e.Headers.Map()
		}
		got = append(got, p)
	}
	return got, err
}

var accepted = map[string][]plain{
	`[]`: nil,
	` [{"headers":{"k":"v","":""},"body":"a"} , {"body":"b","headers":{"k":"w"}}]` + "\r\n": {{headers{"k": "v", "": ""}, "a"}, {headers{"k": "w"}, "b"}},

	`[{},{"body":null,"headers":null}]`:                      {{}, {}},
	`[{"body":1.50,"headers":{"n":-1e3,"b":true,"z":null}}]`: {{headers{"n": "-1e3", "b": "true"}, "1.50"}},
	`[{"other":null}]`:                                       {{}},
	`[{"other":{"body":["x"]},"Body":"a"}]`:                  {{Body: "a"}},
	`[{"b\u006fdy":"é\n\"\ud83d\ude00"}]`:                    {{Body: "é\n\"😀"}},
	`[{"body":"cut \ud83d short"}]`:                          {{Body: "cut \uFFFD short"}},
	`[{"body":"a","body":"b","headers":{"k":1,"k":2}}]`:      {{headers{"k": "2"}, "b"}},
	`[{"headers":[]},{"headers":[["k","v"]]}]`:               {{}, {Headers: headers{"k": "v"}}},
	`[{'headers':{'k':True},'body':'it\'s "a" # b'}]`:        {{headers{"k": "true"}, `it's "a" # b`}},
	`[{headers:{k:v,z:NULL},body:007}]`:                      {{headers{"k": "v"}, "007"}},
	"# a\n[ /* b */ {\"body\":\"c\td\ne\"} ] // f":           {{Body: "c\td\ne"}},
}

func TestWhatGsonTakesIsRead(t *testing.T) {
	for text, want := range accepted {
		got, err := decode(t, text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

var refused = map[string]string{
	``:                                  "null or empty input",
	`null`:                              "null or empty input",
	`[{},null]`:                         "event 2: want an object, not null",
	`{"body":"a"}`:                      "want an array",
	`hello`:                             "want an array",
	`[{"date":1,"log":"order 1 paid"}]`: `event 1 has no "body", and its field "log"`,
	`[{},{headers:{},body:null,msg:a}]`: `event 2 has no "body", and its field "msg"`,
	`["a"]`:                             "an object as the event at byte 2",
	`[{"body":{"a":1}}]`:                "a string as the body",
	`[{'body':[]}]`:                     "a string as the body",
	`[{"headers":"k"}]`:                 "an object as the headers",
	`[{"headers":["k"]}]`:               "an object as the headers",
	`[{"headers":{"k":["v"]}}]`:         "a header's value",
	`[{"body":"a"}`:                     "a comma or ]",
	`[{"body":"a`:                       "a closing quote",
	`[{"body":"a" "b"}]`:                "byte 14",
	`[{"body":"a"}][{}]`:                "byte 15",
	`[{}] /* open`:                      "byte 6",
	"[{\"body\":\"caf\xe9\"}]":          "not UTF-8",
}

func TestAFaultIsNamed(t *testing.T) {
	for text, want := range refused {
		_, err := decode(t, text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestTheMeterStopsTextThatGrows(t *testing.T) {
	for _, text := range []string{
		"[" + strings.Repeat("{},", 1000) + "{}]",
		`[{"headers":{` + strings.Repeat(`"":0,`, 1000) + `"":0}}]`,
	} {
		_, err := jsonbatch.Decode([]byte(text), new(allowance(2*len(text))))
		assert.ErrorIs(t, err, errSpent)
	}
}

func FuzzDecode(f *testing.F) {
	for text := range accepted {
		f.Add(text)
	}
	for text := range refused {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Whatever is accepted reads the same once the standard library has written it.
		got, err := decode(t, text)
		if err != nil {
			if !utf8.ValidString(text) {
				return
			}
			got = []plain{{headers{text: text}, text}}
		}
		written, err := json.Marshal(append(got, plain{}))
		require.NoError(t, err)
		for _, prefix := range []string{"", "/* read leniently */"} {
			again, err := decode(t, prefix+string(written))
			require.NoError(t, err)
			require.Equal(t, append(got, plain{}), again)
		}
	})
}
