package rpcclient

import (
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"example.com/millrace/config"
	"example.com/millrace/hostselector"
)

const (
	dnsScheme    = "dns:///"
	validAddress = "host:port, [IPv6]:port or dns:///name:port, with a port from 1 to 65535"
)

// hostSettings receives the values of the hosts keys.
type hostSettings struct {
	entries   []string
	addresses config.Properties // by name
	// portOptional lets a dns:/// name have no port, since the resolver may give one.
	portOptional bool
}

func (s *hostSettings) keys() []config.Key {
	return []config.Key{
		config.List(&s.entries, KeyHosts, "The agents: addresses, or names that have a `hosts.<name>` key.").Required(),
		config.Prefix(&s.addresses, KeyHostsPrefix, "The address of a name in `hosts`."),
	}
}

// list returns the agents in the order of the hosts key, and a warning for
// each address that it does not list. The error joins a [*config.ConfigError]
// for every invalid address.
func (s *hostSettings) list() (hosts []hostselector.HostInfo, warnings []config.Warning, err error) {
	var errs []error
	for _, entry := range s.entries {
		host, err := s.host(entry)
		hosts, errs = append(hosts, host), append(errs, err)
	}
	for _, name := range slices.Sorted(maps.Keys(s.addresses)) {
		if !slices.ContainsFunc(s.entries, func(entry string) bool { return strings.EqualFold(entry, name) }) {
			warnings = append(warnings, config.Warning{Key: KeyHostsPrefix + name, Message: "has no effect: hosts does not list this name"})
		}
	}
	return hosts, warnings, errors.Join(errs...)
}

func (s *hostSettings) host(entry string) (hostselector.HostInfo, error) {
	key, address := KeyHosts, entry
	if value, ok := s.addresses.Lookup(entry); ok {
		key, address = KeyHostsPrefix+entry, config.TrimComment(value)
	} else if !strings.Contains(entry, ":") {
		return hostselector.HostInfo{}, &config.ConfigError{
			Key: KeyHostsPrefix + entry, Err: config.ErrNotSet,
			Want: "the host:port that " + strconv.Quote(entry) + " stands for, or host:port itself in " + KeyHosts,
		}
	}
	return s.parse(key, entry, address)
}

func (s *hostSettings) parse(key, name, address string) (hostselector.HostInfo, error) {
	host, ok := parseAddress(address)
	if !ok && s.portOptional && host.AllAddresses {
		host = hostselector.HostInfo{Host: address[len(dnsScheme):], AllAddresses: true}
		ok = isHost(host.Host)
	}
	if !ok {
		return hostselector.HostInfo{}, &config.ConfigError{Key: key, Value: address, Want: validAddress}
	}
	host.Name = name
	return host, nil
}

// parseReplacement returns the hosts that are given to SetHosts.
func (s *settings) parseReplacement(entries []string) ([]hostselector.HostInfo, error) {
	hosts, errs := make([]hostselector.HostInfo, len(entries)), make([]error, len(entries))
	for i, entry := range entries {
		if name, address, named := strings.Cut(entry, "="); named && strings.TrimSpace(name) != "" {
			hosts[i], errs[i] = s.hostKeys.parse(KeyHosts, strings.TrimSpace(name), strings.TrimSpace(address))
		} else {
			hosts[i], errs[i] = s.hostKeys.host(strings.TrimSpace(entry))
		}
		sharesName := func(other hostselector.HostInfo) bool { return other.Name == hosts[i].Name && other != hosts[i] }
		if errs[i] == nil && slices.ContainsFunc(hosts[:i], sharesName) {
			errs[i] = &config.ConfigError{Key: KeyHosts, Value: entry, Want: "one address for each name"}
		}
	}
	switch err := errors.Join(errs...); {
	case err != nil:
		return nil, err
	case len(hosts) == 0:
		return nil, &config.ConfigError{Key: KeyHosts, Err: config.ErrNotSet, Want: "at least one host"}
	case !s.isDecorator() && (len(hosts) > 1 || hosts[0].AllAddresses && !s.discovers):
		return nil, &config.ConfigError{
			Key: KeyHosts, Value: strings.Join(entries, " "),
			Want: "one address, unless " + KeyClientType + " is default_failover or default_loadbalance",
		}
	default:
		return hosts, nil
	}
}

func parseAddress(address string) (hostselector.HostInfo, bool) {
	var info hostselector.HostInfo
	if len(address) > len(dnsScheme) && strings.EqualFold(address[:len(dnsScheme)], dnsScheme) {
		address, info.AllAddresses = address[len(dnsScheme):], true
	}
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return info, false
	}
	port, err := strconv.ParseUint(strings.TrimSpace(portText), 10, 16)
	info.Host, info.Port = strings.TrimSpace(host), int(port)
	return info, err == nil && port > 0 && isHost(info.Host)
}

func isHost(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	invalid := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_", r)
	}
	return host != "" && !strings.ContainsFunc(host, invalid)
}
