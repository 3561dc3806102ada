package ipfilter_test

import (
	"context"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/source/internal/ipfilter"
)

// In this zone two addresses claim one name, which leads back to the first.
type zone struct{ lookups int }

func (z *zone) LookupAddr(_ context.Context, addr string) ([]string, error) {
	z.lookups++
	return map[string][]string{"192.0.2.1": {"web1.example."}, "192.0.2.66": {"web1.example."}}[addr], nil
}

func (z *zone) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	return map[string][]netip.Addr{"web1.example.": {netip.MustParseAddr("::ffff:192.0.2.1")}}[host], nil
}

func TestTheFirstMatchDecides(t *testing.T) {
	for name, tc := range map[string]struct {
		rules, peer string
		allowed     bool
	}{
		"no match allows":          {"deny:ip:10.*", "192.0.2.1", true},
		"allow first":              {"allow:ip:192.*, deny:ip:*,", "192.0.2.1", true},
		"deny first":               {"deny:ip:*,allow:ip:192.*", "192.0.2.1", false},
		"the whole address":        {"allow:ip:192.0.2.1,deny:ip:*", "192.0.2.10", false},
		"a dot is a dot":           {"allow:ip:1.2.*,deny:ip:*", "192.0.2.1", false},
		"one character":            {"deny:ip:192.0.2.?", "192.0.2.7", false},
		"not two":                  {"deny:ip:192.0.2.?", "192.0.2.77", true},
		"a regular expression":     {"deny:ip:192.0.2.[1-3]|10.*", "192.0.2.2", false},
		"IPv4 on an IPv6 socket":   {"deny:ip:192.*", "::ffff:192.0.2.1", false},
		"IPv6 as Java writes it":   {"deny:ip:2001:db8:0:0:0:0:0:1", "2001:db8::1", false},
		"IPv6 shortened":           {"deny:ip:2001:db8::1", "2001:db8::1", false},
		"localhost":                {"allow:name:localhost,deny:ip:*", "127.0.0.1", true},
		"localhost in IPv6":        {"allow:name:localhost,deny:ip:*", "::1", true},
		"not localhost":            {"allow:name:localhost,deny:ip:*", "192.0.2.1", false},
		"a name":                   {"allow:name:web?.example,deny:ip:*", "192.0.2.1", true},
		"a name that is not its":   {"allow:name:*.example,deny:ip:*", "192.0.2.66", false},
		"no name, so its address":  {"deny:name:192.0.2.9", "192.0.2.9", false},
		"letter case and spaces":   {" DENY : Name : WEB1.* ", "192.0.2.1", false},
		"any name takes the blank": {"deny:name:*", "192.0.2.9", false},
	} {
		t.Run(name, func(t *testing.T) {
			rules, err := ipfilter.Parse(tc.rules)
			require.NoError(t, err)
			assert.Equal(t, tc.allowed, rules.Allow(t.Context(), new(zone), netip.MustParseAddr(tc.peer)))
		})
	}
}

func TestANameIsLookedUpOnlyWhenNeededAndOnce(t *testing.T) {
	rules, err := ipfilter.Parse("allow:ip:10.*,deny:name:a,deny:name:b")
	require.NoError(t, err)
	var z zone
	rules.Allow(t.Context(), &z, netip.MustParseAddr("10.0.0.1"))
	assert.Zero(t, z.lookups)
	rules.Allow(t.Context(), &z, netip.MustParseAddr("192.0.2.1"))
	assert.Equal(t, 1, z.lookups)
}

func TestABadRuleIsNamed(t *testing.T) {
	for _, rule := range []string{
		"allow:10.*", "permit:ip:*", "allow:host:a", "deny:ip:", "deny:ip:10.0.0.0/8", "allow:ip:1 deny:ip:*", "deny:ip:1)|(2",
	} {
		_, err := ipfilter.Parse("allow:ip:1.*," + rule)
		assert.ErrorContains(t, err, rule)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("allow:ip:127.*, allow:name:localhost,deny:ip:*")
	f.Add(`deny:name:(a|\Qb)?`)
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := ipfilter.Parse("deny:ip:10.*," + text)
		if err == nil {
			require.False(t, rules.Allow(t.Context(), new(zone), netip.MustParseAddr("10.0.0.1")))
			rules.Allow(t.Context(), new(zone), netip.MustParseAddr("2001:db8::1"))
		}
	})
}
