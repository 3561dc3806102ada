package transform_test

import (
	"encoding/csv"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fails marks a body that must be an error.
const fails = "fails"

func checkBodies(t *testing.T, p props, cases map[string]string) {
	t.Helper()
	r := build(t, p)
	for body, want := range cases {
		if want == fails {
			assert.NotContains(t, r.failure(t, body).Error(), "secret")
			continue
		}
		assert.Equal(t, want, r.body(t, body), body)
		assert.Equal(t, want, r.body(t, "\uFEFF"+body+"\r\n"), "as Windows saves it")
	}
}

func TestJSONKeepsItsOrderAndDigits(t *testing.T) {
	checkBodies(t, props{"parse": "json", "output": "json"}, map[string]string{
		"{ \"z\": 1.10,\n \"a\": [1e400, -0, \"x y\\u00e9\"] }": `{"z":1.10,"a":[1e400,-0,"x y\u00e9"]}`,
		"{\"a\xff\":\"\xfe\"}": "{\"a\uFFFD\":\"\uFFFD\"}",
		``:                     fails, `[1]`: fails, `"secret"`: fails, `{"a":secret}`: fails, `{}{}`: fails,
	})
}

func TestAddedFieldsFollowTheOthersInNameOrder(t *testing.T) {
	p := props{"parse": "json", "output": "json", "fields.c": "3", "fields.a": "null", "fields.m": `"new"`, "remove": "x, y"}
	checkBodies(t, p, map[string]string{
		`{"x":0,"z":1.0,"m":1,"\u0079":0,"x":1,"b":2}`: `{"z":1.0,"m":"new","b":2,"a":null,"c":3}`,
		`{}`: `{"a":null,"c":3,"m":"new"}`,
	})
	p["parse"] = "logfmt"
	checkBodies(t, p, map[string]string{`x=0 z=1 m=1 y=0 b=2`: `{"z":"1","m":"new","b":"2","a":null,"c":3}`})
}

func TestNestedFieldsAreSetAndRemoved(t *testing.T) {
	checkBodies(t, props{"parse": "json", "output": "json", "fields.user.mail": "mask(fields.user.mail)"}, map[string]string{
		`{"user":{"mail":"a@b","id":1.0}}`:           `{"user":{"mail":"***","id":1.0}}`,
		`{"user.mail":"a@b"}`:                        `{"user.mail":"***"}`,
		`{"user":{"mail":"x"},"user":{"mail":"yy"}}`: `{"user":{"mail":"**"},"user":{"mail":"**"}}`,
		`{"id":1}`: `{"id":1}`, `{"user":"ann"}`: `{"user":"ann"}`, `{"user":[{"mail":"secret"}]}`: fails,
	})
	checkBodies(t, props{"parse": "json", "output": "json", "fields.a.b.c": "1"}, map[string]string{
		`{}`: `{"a":{"b":{"c":1}}}`, `{"a":null}`: `{"a":{"b":{"c":1}}}`, `{"a":{"x":0}}`: `{"a":{"x":0,"b":{"c":1}}}`, `{"a":{"b":2}}`: fails,
	})
	checkBodies(t, props{"parse": "json", "output": "json", "fields.a.1": "true", "remove": "a.0 user.password"}, map[string]string{
		`{"a":[0,1,2],"user":{"password":1,"id":2},"user.password":3}`: `{"a":[true,2],"user":{"id":2}}`,
		`{"a":[0,1],"user":[{"password":1},7,{"id":2,"password":3}]}`:  `{"a":[true],"user":[{},7,{"id":2}]}`,
		`{"a":[0]}`: fails,
	})
}

func TestLogfmt(t *testing.T) {
	checkBodies(t, props{"parse": "logfmt", "output": "json"}, map[string]string{
		` n=1  msg="a \"b\"\n\u00e9 C:\dir" flag	e= url=/?a=b n=2 `: `{"n":"2","msg":"a \"b\"\né C:\\dir","flag":"","e":"","url":"/?a=b"}`,
		``: fails, `only secret words`: fails, `a="secret`: fails, `a="\`: fails, `=1`: fails, `{"a":"b=secret"}`: fails,
	})
}

func TestRegexGroupsAreStrings(t *testing.T) {
	checkBodies(t, props{"parse": "regex", "pattern": `(?<user_id>\d+)( (?P<word>\S*))?$`, "output": "json"}, map[string]string{
		"id 12 a\"\xff": `{"user_id":"12","word":"a\"` + "\uFFFD" + `"}`, "12": `{"user_id":"12","word":null}`, "secret": fails,
	})
}

func TestCombinedLogs(t *testing.T) {
	line := func(user, rest string) string { return `::1 - ` + user + ` [t] ` + rest }
	checkBodies(t, props{"parse": "combined", "body": "values(fields)"}, map[string]string{
		// agent, bytes, client, [extra,] method, path, protocol, referer, status, time, user
		line(`-`, `"GET /a b HTTP/2.0" 200 - "-" "x \x22y\x22 \xC3\xA9\x5C"`): `["x \"y\" é\\",null,"::1","GET","/a b","HTTP/2.0",null,200,"t",null]`,
		line(`a [b]`, `"GET /" 000 0 "r\\" "\"z\"\t" "-"`):                    `["\"z\"\t",0,"::1","GET","/",null,"r\\",0,"t","a [b]"]`,
		line(`""`, `"\x16\x03 \x01" 400 5`):                                   `[null,5,"::1",null,"\u0016\u0003 \u0001",null,null,400,"t",""]`,
		line(`-`, `"-" 408 0 "" "a" "10.0.0.1"`):                              `["a",0,"::1","10.0.0.1",null,null,null,"",408,"t",null]`,
		line(`-`, `"-" 408 0 "" "a" rt=0.1`):                                  `["a",0,"::1","rt=0.1",null,null,null,"",408,"t",null]`,

		``: fails, `secret`: fails, line(`-`, `"GET /secret`): fails, line(`-`, `"-" secret 0`): fails, line(`-`, `"-" 200`): fails,
		line(`-`, `"-" 200 0 "-" "secret`): fails,
	})
}

func TestCSVAsUsersHaveIt(t *testing.T) {
	p := props{"parse": "csv", "columns": "a, b", "body": "[fields.a, fields.b]"}
	checkBodies(t, p, map[string]string{
		`1,`: `["1",""]`, `"x,""y""", "l1` + "\n" + `l2" `: `["x,\"y\"","l1\nl2"]`, `5" disk,""`: `["5\" disk",""]`,
		``: fails, `secret`: fails, `1,2,secret`: fails, `1,"secret`: fails, `"1"secret,2`: fails,
	})
	for written, delimiter := range map[string]string{
		";": ";", "\t": "\t", `\t`: "\t", "TAB": "\t", "space": " ", `" "`: " ", "\x01": "\x01", "||": "||", "#": "#", "| # pipe": "|", "、": "、",
	} {
		p["delimiter"] = written
		checkBodies(t, p, map[string]string{`1,5` + delimiter + `"x"`: `["1,5","x"]`, delimiter: `["",""]`})
	}
	p["delimiter"], p["quote"] = "", "'"
	checkBodies(t, p, map[string]string{`'it''s',"`: `["it's","\""]`})
	p["quote"] = "none"
	checkBodies(t, p, map[string]string{`"a,b"`: `["\"a","b\""]`})
}

func TestCSVOutput(t *testing.T) {
	checkBodies(t, props{"parse": "csv", "columns": "a b c", "remove": "b", "fields.d": "1.5", "output": "csv", "outputDelimiter": "||"},
		map[string]string{"\"x,\"\"\",y,\xff": "\"x,\"\"\"||\xff||1.5", "a|,b,|c": `"a|"|||c||1.5`})
	checkBodies(t, props{"parse": "json", "output": "csv", "outputColumns": "n u.id u", "remove": "u.password"},
		map[string]string{`{"u":{"id":"a\nb","password":1},"n":1.0}`: "1.0,\"a\nb\"," + `"{""id"":""a\nb""}"`, `{}`: `,,`})
	checkBodies(t, props{"parse": "logfmt", "output": "csv", "columns": "b a", "delimiter": "tab", "quote": "none"},
		map[string]string{`a="\"" b=2`: "2\t\"", `a="secret\t"`: fails})
}

func TestEveryAccessLineGivesTheSameColumns(t *testing.T) {
	const line, row = `::1 - - [t] "GET / HTTP/1.1" 200 5 "-" "a"`, "::1,,t,GET,/,HTTP/1.1,200,5,,a,1"
	checkBodies(t, props{"parse": "combined", "output": "csv", "fields.n": "1"}, map[string]string{line: row, line + " more": row})
	checkBodies(t, props{"parse": "combined", "output": "csv", "outputColumns": "extra status"}, map[string]string{line: ",200", line + " more": "more,200"})
}

// writingJSON has each parser, and each way in which text can reach the output.
func writingJSON(tb testing.TB, parse string) *rig {
	tb.Helper()
	p := props{"parse": parse, "output": "json", "fields.body": "body", "fields.q\"\n": "{(body): [body[1:], fields]}"}
	maps.Copy(p, map[string]props{
		"json":  {"fields.a.b": "fields.c", "remove": "d a.d"},
		"csv":   {"columns": "a b"},
		"regex": {"pattern": `(?s)(?<a>.)(?<b>.*)`},
	}[parse])
	return build(tb, p)
}

func requireJSONOrError(t *testing.T, r *rig, body string) (written bool) {
	t.Helper()
	e, _, err := r.run(body, nil)
	if err == nil && (!json.Valid(e.Body) || !utf8.Valid(e.Body) || strings.ContainsAny(string(e.Body), "\r\n")) {
		t.Fatalf("%q gave %q", body, e.Body)
	}
	return err == nil
}

// templates are valid bodies, in which each @ stands for any text.
var templates = map[string]string{
	"none": "@", "regex": "x@", "csv": `@,"@"`, "logfmt": `k@=@ b="@"`, "json": `{"@":"@", "a":{"d":1,"@":["@"]},"c":"@"}`,
	"combined": `@ - @ [@] "GET @ HTTP/1.1" 200 0 "@" "@"`,
}

var awkward = []string{
	`"`, `\"`, `\`, `\\`, `\x22`, `\xff`, `\ud800`, `\u0000`, "\x00", "\x1b", "\x7f", "\n", "\r", "\t", "\xff", "\xc3", "\xed\xa0\x80",
	"é", "\u2028", "😀", "a", "d", " ", ",", "{", "[", "=", "-",
}

func awkwardText(random *rand.Rand) string {
	var text strings.Builder
	for range random.IntN(3) {
		text.WriteString(awkward[random.IntN(len(awkward))])
	}
	return text.String()
}

func TestOutputIsValidJSONForEveryInput(t *testing.T) {
	for parse, template := range templates {
		r, random, written := writingJSON(t, parse), rand.New(rand.NewPCG(1, 2)), 0
		for range 3000 {
			body := template
			for strings.Contains(body, "@") {
				body = strings.Replace(body, "@", awkwardText(random), 1)
			}
			if requireJSONOrError(t, r, body) {
				written++
			}
		}
		assert.Greater(t, written, 300, parse)
	}
}

func TestCSVAgreesWithTheStandardLibrary(t *testing.T) {
	r, random := build(t, props{"parse": "csv", "columns": "a b", "output": "csv", "outputColumns": "b a"}), rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		// encoding/csv drops the CR of a CRLF inside a value.
		a, b := strings.ReplaceAll(awkwardText(random), "\r\n", ""), strings.ReplaceAll(awkwardText(random), "\r\n", "")
		var row strings.Builder
		require.NoError(t, csv.NewWriter(&row).WriteAll([][]string{{a, b}}))
		got, err := csv.NewReader(strings.NewReader(r.body(t, row.String()))).Read()
		require.NoError(t, err)
		require.Equal(t, []string{b, a}, got)
	}
}

func fuzzParser(f *testing.F, parse string) {
	f.Helper()
	r := writingJSON(f, parse)
	for _, text := range awkward[:5] {
		f.Add(strings.ReplaceAll(templates[parse], "@", text))
	}
	f.Fuzz(func(t *testing.T, body string) { requireJSONOrError(t, r, body) })
}

func FuzzJSON(f *testing.F)     { fuzzParser(f, "json") }
func FuzzLogfmt(f *testing.F)   { fuzzParser(f, "logfmt") }
func FuzzCSV(f *testing.F)      { fuzzParser(f, "csv") }
func FuzzRegex(f *testing.F)    { fuzzParser(f, "regex") }
func FuzzCombined(f *testing.F) { fuzzParser(f, "combined") }
