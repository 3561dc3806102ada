package source

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/millrace/config"
	"example.com/millrace/rpcserver"
)

const keyAllowedSenders = "allowed-senders"

// allowedSenders are patterns for the names of the senders that may connect.
type allowedSenders []string

func (a *allowedSenders) key() config.Key {
	return config.Func(a, keyAllowedSenders,
		"Who may send: Kerberos principals or, without Kerberos, the common names, DNS names and URIs of client certificates. "+
			"Case matters, `?` matches one character, and `*` matches any text without a slash. Any other sender is told that it is forbidden. If unset, anyone may send.",
		"names separated by commas, such as shop, *.web.example.com, flume/*@EXAMPLE.COM", parseAllowedSenders).Word()
}

func parseAllowedSenders(value string) (allowedSenders, error) {
	var patterns allowedSenders
	for pattern := range strings.SplitSeq(value, ",") {
		pattern = strings.TrimSpace(pattern)
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("%q: %w", pattern, err)
		}
		if pattern != "" {
			patterns = append(patterns, pattern)
		}
	}
	if len(patterns) == 0 {
		return nil, errors.New("the list is empty")
	}
	return patterns, nil
}

// authorize is an [rpcserver.Server.Authorize].
func (s *rpcSource) authorize(_ context.Context, peer rpcserver.Peer) error {
	names := namesOf(peer)
	if len(s.allowed) == 0 || slices.ContainsFunc(names, s.allowed.allows) {
		return nil
	}
	s.refused.Add(1)
	return rpcserver.WithReason(rpcserver.ErrForbidden, fmt.Sprintf("%s is not in %s", strings.Join(names, ", "), keyAllowedSenders))
}

func (a *allowedSenders) allows(name string) bool {
	return name != "" && slices.ContainsFunc(*a, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // the pattern has been checked
		return matches
	})
}

// namesOf returns the names that the sender has authenticated as. A certificate cannot stand in
// for a principal, since another authority issues it.
func namesOf(peer rpcserver.Peer) []string {
	if peer.Identity != "" {
		return []string{peer.Identity}
	}
	if peer.TLS == nil || len(peer.TLS.PeerCertificates) == 0 {
		return nil
	}
	certificate := peer.TLS.PeerCertificates[0]
	names := append([]string{certificate.Subject.CommonName}, certificate.DNSNames...)
	for _, uri := range certificate.URIs {
		names = append(names, uri.String())
	}
	return names
}
