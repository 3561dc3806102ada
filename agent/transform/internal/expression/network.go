package expression

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// The URLs in a log are whatever clients sent, so these functions refuse none, as
// url.Parse would.

// splitURL takes a whole URL, or one that starts at its path.
func splitURL(text string) (authority, path, query string) {
	text, _, _ = strings.Cut(text, "#")
	path, query, _ = strings.Cut(text, "?")
	scheme, rest, isWhole := strings.Cut(path, "://")
	if !isWhole || strings.Contains(scheme, "/") {
		return "", path, query
	}
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		return rest[:i], rest[i:], query
	}
	return rest, "/", query
}

func urlHost(text string) any {
	authority, _, _ := splitURL(text)
	if authority == "" {
		return nil
	}
	withoutUser := url.URL{Host: authority[strings.LastIndexByte(authority, '@')+1:]}
	return strings.ToLower(withoutUser.Hostname())
}

func urlPath(text string) string {
	_, path, _ := splitURL(text)
	return path
}

// urlQuery gives the first value of a parameter, or the whole query as it is written.
func urlQuery(c *call) operation {
	if !c.hasMore() {
		return withText(func(text string) any {
			if _, _, query := splitURL(text); query != "" {
				return query
			}
			return nil
		})
	}
	name := c.text()
	return withText(func(text string) any {
		_, _, query := splitURL(text)
		for pair := range strings.SplitSeq(query, "&") {
			if key, value, _ := strings.Cut(pair, "="); urlDecode(key) == name {
				return urlDecode(value)
			}
		}
		return nil
	})
}

// urlDecode leaves a text with a malformed escape as it is.
func urlDecode(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return text
}

// parseAddress ignores a port and a zone. The result is not valid if text is no address.
func parseAddress(text string) netip.Addr {
	text = strings.TrimSpace(text)
	address, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	return address.Unmap().WithZone("")
}

func inCIDR(c *call) operation {
	c.ifNull = false
	var ranges []netip.Prefix
	for len(ranges) == 0 || c.hasMore() {
		text := c.text()
		prefix, err := netip.ParsePrefix(text)
		if address := parseAddress(text); address.IsValid() {
			prefix = netip.PrefixFrom(address, address.BitLen())
		} else if err != nil {
			c.check(fmt.Errorf("%q is not a range such as 10.0.0.0/8", text))
		}
		ranges = append(ranges, prefix)
	}
	return withText(func(text string) bool {
		address := parseAddress(text)
		return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(address) })
	})
}

func maskIP(c *call) operation {
	bitsOf4 := c.optionalInt(24, 32)
	bitsOf6 := c.optionalInt(48, 128)
	return withText(func(text string) string {
		address, bits := parseAddress(text), bitsOf6
		if !address.IsValid() {
			panic(errors.New("the value is not an IP address"))
		}
		if address.Is4() {
			bits = bitsOf4
		}
		return must(address.Prefix(bits)).Addr().String()
	})
}
