package bucketpath

import (
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAHeaderStaysInItsDirectory(t *testing.T) {
	for _, tc := range []struct{ pattern, a, b, want string }{
		{"hdfs://nn:8020/in/%{a}/x", "web/1", "", "hdfs://nn:8020/in/web/1/x"},
		{"/in/%{a}", "/var/log/a..b.log", "", "/in/var/log/a..b.log"},
		{"/in/%{a}/", "50% é.", "", "/in/50% é./"},
		{"../in/%{a}/x", "", "", "../in/x"},
		{"/in/%{a}/x", "../../etc", "", "/in/%2E%2E/%2E%2E/etc/x"},
		{"/in/%{a}%{b}/x", ".", ".", "/in/%2E%2E/x"},
		{"/in/.%{a}./x", "", "", "/in/%2E%2E/x"},
		{"/in/%{a}../x", "a/", "", "/in/a/%2E%2E/x"},
		{"/in/%{a}/x", "./.. /.snapshot", "", "/in/%2E%2E /%2Esnapshot/x"},
		{"/%{a}", ".reserved/raw", "", "/%2Ereserved/raw"},
		{"/in/%{a}/x", "_millrace/open-files", "", "/in/%5Fmillrace/open-files/x"},
		{"/in/_%{a}/x", "millrace", "", "/in/%5Fmillrace/x"},
		{"/%{a}", "/other/x", "", "/other/x"},
		{"%{a}/x", "", "", "x"},
		{"%{a}", "hdfs://other/x", "", "hdfs%3A/other/x"},
		{`C:\in\%{a}\x`, `..\..`, "", `C:\in\..%5C..\x`},
		{`C:\in\%{a}\x`, "..", "", `C:\in\%2E%2E\x`},
		{"/in/%{a}", "a\x00\n\xff\uFFFD", "", "/in/a%00%0A%FF\uFFFD"},
		{"/in/%{a}", "\u0080a\u009b31m\u009f\u00a0", "", "/in/%C2%80a%C2%9B31m%C2%9F\u00a0"},
		{"/in/%c", "", "", "/in/Thu Jan 1 00%3A00%3A00 1970"},
	} {
		template := compile(t, tc.pattern, Options{Path: true, Zone: time.UTC})
		out, err := template.Append([]byte("kept/."), with("a", tc.a, "b", tc.b, "timestamp", "1"))
		require.NoError(t, err)
		require.Equal(t, "kept/."+tc.want, string(out), tc)
	}
}

func TestAPatternMustGiveHeadersADirectory(t *testing.T) {
	for _, pattern := range []string{"hdfs://%{a}/in", "hdfs://nn%{a}", "//%{a}/in", "%{a}://nn/in", "C:%{a}", `\\%{a}\in`, "/in/%{a}/../x", "/in/%{a}/.%q."} {
		_, err := Compile(pattern, Options{Path: true})
		require.ErrorContains(t, err, "header", pattern)
		compile(t, pattern, Options{})
	}
	compile(t, "hdfs://%[FQDN]:8020/%{a}", Options{Path: true})
	compile(t, "file:///%{a}", Options{Path: true})
}

func TestAValueThatNoFileSystemTakesIsAnError(t *testing.T) {
	template := compile(t, "/in/%{a}", Options{Path: true})
	require.Len(t, expand(t, template, with("a", strings.Repeat("x", maxValue))), len("/in/")+maxValue)
	out, err := template.Append([]byte("kept"), with("a", strings.Repeat("x", maxValue+1)))
	require.ErrorIs(t, err, errValueTooLong)
	require.Equal(t, "kept", string(out))
}

// requireConfined checks a pattern below /in/, and the same as a relative path.
func requireConfined(t require.TestingT, pattern, a, b string) {
	for _, dir := range []string{"/in/", ""} {
		template, err := Compile(dir+"%{b}"+pattern, Options{Path: true})
		if err != nil {
			continue
		}
		out, err := template.Append(nil, with("a", a, "b", b, "timestamp", "1"))
		if err != nil {
			continue
		}
		rest, below := strings.CutPrefix(strings.ReplaceAll(string(out), `\`, "/"), dir)
		require.True(t, below)
		require.Equal(t, strings.TrimSuffix("/"+rest, "/"), strings.TrimSuffix(path.Clean("/"+rest), "/"))
		require.False(t, strings.HasPrefix(rest, "/"))
		if !strings.Contains(pattern, ":") {
			require.NotContains(t, rest, ":")
		}
	}
}

func TestNoValueLeavesItsDirectory(t *testing.T) {
	value := rapid.StringMatching(`[./\\: x]{0,5}`)
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`(\.|/|\\|x|%q|%D|%t|%\{a\}|%\{b\}){0,8}`).Draw(t, "pattern")
		requireConfined(t, pattern, value.Draw(t, "a"), value.Draw(t, "b"))
	})
}

func FuzzConfinement(f *testing.F) {
	f.Add("./%{a}%{b}/%Y%%", ".", "")
	f.Add("%{a}../%c%{", "x/", "/\xff")
	f.Fuzz(func(t *testing.T, pattern, a, b string) {
		if !strings.Contains(pattern, "%[") { // which would look this host up
			requireConfined(t, pattern, a, b)
		}
	})
}
