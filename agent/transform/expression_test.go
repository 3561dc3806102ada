package transform_test

import (
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
)

const sampleJSON = `{"s":"Héllo","n":7,"f":1.50,"big":12345678901234567890,"t":true,"null":null,"log.level":"WARN",
	"user":{"name":"ann","id":1},"items":[{"sku":"a","qty":2},{"sku":"b","qty":3}],"inner":"{\"z\":1.0, \"a\":2}"}`

// checkExpressions compares the JSON of each expression's result.
func checkExpressions(t *testing.T, cases map[string]string) {
	t.Helper()
	for source, want := range cases {
		r, err := tryBuild(props{"parse": "json", "body": "toJSON(" + source + ")"})
		require.NoError(t, err, source)
		e, _, err := r.run(sampleJSON, headers{"x-id": "42", "timestamp": "1709622489007"})
		if assert.NoError(t, err, source) {
			assert.Equal(t, want, string(e.Body), source)
		}
	}
}

func TestFieldsAndHeadersAreRead(t *testing.T) {
	checkExpressions(t, map[string]string{
		`fields.s + "!"`: `"Héllo!"`, `fields.n * 1000000`: `7000000`, `fields.f * 2`: `3`, `fields.n / 2`: `3.5`, `!fields.t`: `false`,
		`fields.user.name`: `"ann"`, `fields["user"]?.id`: `1`, `fields.log.level`: `"WARN"`, `fields["log.level"]`: `"WARN"`,
		`fields.items[1].sku`: `"b"`, `fields.items[-1].qty`: `3`, `fields[lower("S")]`: `"Héllo"`, `"user" in fields`: `true`,
		`sum(fields.items, .qty)`: `5`, `fields.items | filter(.qty > 2) | map(.sku)`: `["b"]`, `groupBy([1, 2], # % 2)`: `{"0":[2],"1":[1]}`,
		`headers["x-id"]`: `"42"`, `keys(headers)`: `["timestamp","x-id"]`, `let u = fields.user; u.name`: `"ann"`,
		`1 < len(fields.items) < 3`: `true`, `fields.n in [6, 7]`: `true`, `fields.n in 1..9`: `true`, `fields.s[:1]`: `"H"`,
		`if fields.t { 1 } else { 2 }`: `1`, `body startsWith "{"`: `true`, `values(fields.user)`: `[1,"ann"]`, `now().Year`: `null`,
		`get(fields.user, "id")`: `1`, `get(fields.items, -1).sku`: `"b"`, `get(first([now()]), "Year")`: `null`,
	})
}

func TestAMissingFieldIsNull(t *testing.T) {
	checkExpressions(t, map[string]string{
		`fields.x`: `null`, `fields.x.y[0].z`: `null`, `fields.s.y`: `null`, `fields.items[2]`: `null`, `fields.items[-3]`: `null`,
		`fields.x == null`: `true`, `fields.null == nil`: `true`, `headers.x == null`: `true`, `fields.x != "a"`: `true`, `fields.x ?? 5`: `5`,
		`fields.x < 1`: `false`, `fields.x > 1`: `false`, `1 <= fields.x`: `false`, `fields.x >= fields.y`: `false`, `headers.x > "a"`: `false`,
		`fields.x && true`: `false`, `fields.x || true`: `true`, `not fields.x`: `true`, `fields.x ? 1 : 2`: `2`, `any(fields.items, .x)`: `false`,
		`lower(fields.x)`: `null`, `lower(fields.x) == "a"`: `false`, `len(fields.x) > 0`: `false`, `fields.x[1:]`: `null`, `int(fields.x)`: `null`,
		`map(fields.x, # + 1)`: `null`, `fields.x contains "a"`: `false`, `fields.x matches "a"`: `false`, `"a" in fields.x`: `false`,
		`sha256(fields.x)`: `null`, `inCIDR(fields.x, "::/0")`: `false`, `sample(fields.x, 0)`: `true`,
	})
	_, keep, err := build(t, props{"parse": "json", "keep": "fields.x"}).run("{}", nil)
	require.NoError(t, err)
	assert.False(t, keep)
}

func TestAComparisonWithAStringIsTheSameAloneAndInALargerCondition(t *testing.T) {
	for condition, want := range map[string]bool{
		`fields.s == "Héllo"`: true, `fields.n == "7"`: false, `fields.t == "true"`: false, `fields.null == "null"`: false,
		`fields.x == ""`: false, `fields.x != ""`: true, `headers.h != "v"`: false, `headers.x == ""`: false,
	} {
		for _, source := range []string{condition, "true && " + condition} {
			_, keep, err := build(t, props{"parse": "json", "keep": source}).run(sampleJSON, headers{"h": "v"})
			require.NoError(t, err)
			assert.Equal(t, want, keep, source)
		}
	}
}

func TestValuesThatPassThroughKeepTheirDigitsAndOrder(t *testing.T) {
	checkExpressions(t, map[string]string{
		`fields.big`: `12345678901234567890`, `fields.x ?? fields.f`: `1.50`, `fields.t ? fields.user : 0`: `{"name":"ann","id":1}`,
		`{b: fields.f, a: [fields.big]}`: `{"a":[12345678901234567890],"b":1.50}`, `string(fields.f)`: `"1.50"`,
		`merge(fields, {n: 1}).big`: `12345678901234567890`,
		`fromJSON(fields.inner)`:    `{"z":1.0,"a":2}`, `fromJSON(fields.inner).a + 1`: `3`, `fromJSON("9007199254740993") + 0`: `9007199254740993`,
	})
}

func TestFunctions(t *testing.T) {
	checkExpressions(t, map[string]string{
		`parseTime("14/Mar/2025:09:26:53 +0100", "dd/MMM/yyyy:HH:mm:ss Z", "UTC")`:                                 `"2025-03-14T08:26:53Z"`,
		`formatTime(parseTime("2024-03-05 15:08", "yyyy-MM-dd HH:mm", "Asia/Shanghai"), "seconds")`:                `1709622480`,
		`formatTime(parseTime(1709622489.5, "seconds") + duration("1h"), "millis")`:                                `1709626089500`,
		`[formatTime(headers.timestamp, "yyyyMMdd HH", "+08:00"), formatTime(0, "rfc3339", "UTC")]`:                `["20240305 15","1970-01-01T00:00:00Z"]`,
		`parseTime(headers.timestamp, "millis") < now()`:                                                           `true`,
		`[md5("a"), sha256("a")[:8], sha256(1) == sha256("1")]`:                                                    `["0cc175b9c0f1b6a831c399e269772661","ca978112",true]`,
		`hmacSHA256("what do ya want for nothing?", "Jefe")[:16]`:                                                  `"5bdcc146bf60754e"`,
		`[mask(fields.s), mask("4111é1", 2), mask("ab", 2)]`:                                                       `["*****","****é1","**"]`,
		"[match('id=12', `=(\\d+)`), match('id=12', `\\d`), match('id', `\\d`), match('b', `(a)?b`)]":              `["12","1",null,null]`,
		"[replaceRegex('a1 b2', `(?<=[a-z])(\\d)`, '<$1>'), replaceRegex('a', 'b', ''), 'a' not matches `a(?!b)`]": `["a<1> b<2>","a",false]`,
		`map(["https://u:p@Shop.example:8443/a/b?q=1#f", "/go?to=http://x/", "http://[::1]"], [urlHost(#), urlPath(#), urlQuery(#)])`: `` +
			`[["shop.example","/a/b","q=1"],[null,"/go","to=http://x/"],["::1","/",null]]`,
		`[urlQuery("/?a=%zz&q=x+y%21&q=2", "q"), urlQuery("/?a=%zz", "a"), urlQuery("/", "a"), urlDecode("%C3%A9")]`:                     `["x y!","%zz",null,"é"]`,
		`map(["10.1.2.3", "::ffff:10.0.0.1", "10.0.0.1:80", "11.0.0.1", "::1", "host"], inCIDR(#, "10.0.0.0/8", "::1"))`:                 `[true,true,true,false,true,false]`,
		`[maskIP("203.0.113.9"), maskIP("203.0.113.9", 16), maskIP("2001:db8:1:2::9")]`:                                                  `["203.0.113.0","203.0.0.0","2001:db8:1::"]`,
		`[int(" 12 "), int("12.9"), int("-"), int(""), float("1e3"), string(1e6), uniq([1, "1", 1.0, [1], [1]]), toPairs({b: 1, a: 2})]`: `[12,12,null,null,1000,"1000000",[1,"1",[1]],[["a",2],["b",1]]]`,
		// SHA-256 of "a" starts with 0xca978112, which is 0.7914 of its range.
		`[sample("a", 0.79), sample("a", 0.80), sample("a", 1), 200 < count(1..1000, sample(#, 0.25)) < 300]`: `[false,true,true,true]`,
	})
}

func TestAnExpressionThatFailsNamesItsKeyAndNoValue(t *testing.T) {
	for _, source := range []string{
		`fields.s > 1`, `fields.s + fields.x`, `fields.s && true`, `upper(fields.n)`, `int(fields.s)`, `int(fields.big)`, `fields.n / 0`, `fields.n % 0`,
		`parseTime(fields.s, "yyyy")`, `formatTime(fields.s, "yyyy")`, `maskIP(fields.s)`, `fromJSON(fields.s)`,
		`duration(fields.s)`, `map(fields.s, #)`, `keys(fields.s)`, `uniq(fields.s)`, `first(fields.s)`, `last(fields.s)`,
	} {
		err := build(t, props{"parse": "json", "headers.h": source}).failure(t, sampleJSON)
		assert.ErrorContains(t, err, "headers.h: ")
		assert.NotContains(t, err.Error(), "llo")
	}
}

func TestAWrongExpressionIsRefusedAtItsMistake(t *testing.T) {
	for _, marked := range []string{
		`fields.a ^= 1`, `"é" == ^level`, `^lowr(body) == ""`, `body ^> 5`, `^"text"`, `^$env == 1`, `now().^Year() > 1`, `^timezone("UTC") == 1`,
		`body matches ^"("`, `body matches ^body`, `^sample(body)`, `sample(body, ^10)`, `md5(body, ^1) == ""`, `inCIDR(body, "::1", ^"10.0.0.0/33")`,
		`parseTime(body, "yyyy", ^"Mars") > now()`, `formatTime(now(), ^"qq") == ""`, `replaceRegex(body, "a", ^"$1") == ""`,
		`hmacSHA256(body, ^"${env:UNSET}") == ""`, `true ^# comment`, `^get(fields, "a", 1) == 1`,
	} {
		_, err := tryBuild(props{"parse": "json", "keep": strings.Replace(marked, "^", "", 1)})
		var at *config.OffsetError
		if assert.ErrorAs(t, err, &at, marked) {
			assert.Equal(t, strings.Index(marked, "^"), at.Offset, "%s: %v", marked, err)
		}
	}
}

func FuzzExpressions(f *testing.F) {
	for _, source := range []string{`fields.a ?: 1`, `1 < fields.n[0:] < 3`, `map(fields.items, {let a = #; a?.sku})`, `fields?.[1:]`, `body.x()`, `1; fields`, "`\xcb"} {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		r, err := tryBuild(props{"parse": "json", "fields.out": source, "output": "json"})
		if err != nil {
			require.ErrorAs(t, err, new(*config.OffsetError))
			return
		}
		requireJSONOrError(t, r, sampleJSON)
	})
}

func TestTextIsMeasuredInCharacters(t *testing.T) {
	checkExpressions(t, map[string]string{
		`fields.s[:2]`: `"Hé"`, `fields.s[0:len(fields.s)]`: `"Héllo"`, `fields.s[-4:-2]`: `"él"`, `fields.s[-9:9]`: `"Héllo"`,
		`fields.s[indexOf(fields.s, "l"):]`: `"llo"`, `lastIndexOf(fields.s, "l")`: `3`, `indexOf(fields.s, "x")`: `-1`, `indexOf(fields.x, "x")`: `null`,
		`fields.s[:len("ééé"[1:])]`: `"Hé"`, `[1, 2, 3][-2:]`: `[2,3]`,
	})
}

func TestIntegersAreExactOrAnError(t *testing.T) {
	checkExpressions(t, map[string]string{
		`fields.big == fromJSON("12345678901234567891")`: `false`, `fields.big == fromJSON("12345678901234567890")`: `true`,
		`float(fields.big) > 1e19`: `true`, `9223372036854775800 + fields.n`: `9223372036854775807`, `sum([1, 2.5])`: `3.5`, `sum(fields.x)`: `null`,
	})
	for _, source := range []string{
		`9223372036854775801 + fields.n`, `-9223372036854775802 - fields.n`, `1741944413000000000 * fields.n`, `fields.big + 1`,
		`sum([9223372036854775801, fields.n])`, `sum(fields.items, .qty * 2000000000000000000)`,
	} {
		_, _, err := build(t, props{"parse": "json", "body": source}).run(sampleJSON, nil)
		assert.ErrorContains(t, err, "too large", source)
	}
}
