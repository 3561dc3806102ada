// Package ipfilter decides who may connect, by Flume's ipFilterRules.
package ipfilter

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/millrace/agent/internal/thishost"
)

// Rules are tried in order, and the first that matches decides.
type Rules []rule

type rule struct {
	allow, byName bool
	text          string
	pattern       *regexp.Regexp
}

// Flume translates only these characters, so other regular expression syntax works too.
var wildcards = strings.NewReplacer(".", `\.`, "*", ".*", "?", ".")

// Parse reads rules such as "allow:ip:10.0.*, allow:name:localhost, deny:ip:*".
func Parse(text string) (Rules, error) {
	var rules Rules
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item == "" {
			continue
		}
		r, err := parseRule(item)
		if err != nil {
			return nil, fmt.Errorf("rule %q %w", item, err)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func parseRule(item string) (r rule, err error) {
	parts := strings.SplitN(item, ":", 3)
	if len(parts) < 3 {
		return r, errors.New("must have three parts, as in allow:ip:10.0.*")
	}
	action, kind := strings.ToLower(strings.TrimSpace(parts[0])), strings.ToLower(strings.TrimSpace(parts[1]))
	r = rule{allow: action == "allow", byName: kind == "name", text: strings.TrimSpace(parts[2])}
	switch {
	case !r.allow && action != "deny":
		return r, errors.New("must start with allow or deny")
	case !r.byName && kind != "ip":
		return r, errors.New("must have ip or name as its second part")
	case r.text == "" || strings.ContainsAny(r.text, "/ \t"):
		// Flume accepts such a rule in silence, and it never matches.
		return r, errors.New("can never match: write a network as 10.1.*, and put commas between rules")
	}
	// Compiled alone first, so that a stray ) cannot escape the anchors.
	expression := wildcards.Replace(r.text)
	_, err = regexp.Compile(expression)
	if err == nil {
		r.pattern, err = regexp.Compile("(?i)^(?:" + expression + ")$")
	}
	if err != nil {
		return r, fmt.Errorf("has a bad pattern: %w", err)
	}
	return r, nil
}

// Allow reports whether peer may connect, which it may if no rule matches. It
// uses the resolver only when it reaches a name rule.
func (rs Rules) Allow(ctx context.Context, resolver thishost.Resolver, peer netip.Addr) bool {
	peer = peer.Unmap()
	name := sync.OnceValue(func() string { return NameOf(ctx, resolver, peer) })
	for _, r := range rs {
		var matches bool
		switch {
		case !r.byName:
			matches = r.pattern.MatchString(JavaText(peer)) || r.pattern.MatchString(peer.String())
		case strings.EqualFold(r.text, "localhost"):
			matches = isLocal(ctx, resolver, peer)
		default:
			matches = r.pattern.MatchString(name())
		}
		if matches {
			return r.allow
		}
	}
	return true
}

// JavaText writes all eight groups of an IPv6 address, as Java does. Rules written
// for Flume expect that form.
func JavaText(addr netip.Addr) string {
	if addr.Is4() {
		return addr.String()
	}
	var groups []string
	for pair := range slices.Chunk(addr.AsSlice(), 2) {
		groups = append(groups, fmt.Sprintf("%x", binary.BigEndian.Uint16(pair)))
	}
	return strings.Join(groups, ":")
}

// NameOf returns the peer's name, or its address if it has none. The owner of
// an address can give it any name, so the name must resolve back to the address.
func NameOf(ctx context.Context, resolver thishost.Resolver, peer netip.Addr) string {
	names, _ := resolver.LookupAddr(ctx, peer.WithZone("").String())
	if len(names) > 0 && resolvesTo(ctx, resolver, names[0], peer) {
		return strings.TrimSuffix(names[0], ".")
	}
	return JavaText(peer)
}

func isLocal(ctx context.Context, resolver thishost.Resolver, peer netip.Addr) bool {
	if peer == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || peer == netip.IPv6Loopback() {
		return true
	}
	host, err := os.Hostname()
	return err == nil && resolvesTo(ctx, resolver, host, peer)
}

func resolvesTo(ctx context.Context, resolver thishost.Resolver, name string, peer netip.Addr) bool {
	addrs, _ := resolver.LookupNetIP(ctx, "ip", name)
	return slices.ContainsFunc(addrs, func(a netip.Addr) bool { return a.Unmap().WithZone("") == peer.WithZone("") })
}
