package authz

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// IsRange reports whether an ACL's host is meant as a range of addresses, such as 192.0.2.0/24.
func IsRange(host string) bool { return strings.Contains(host, "/") }

// CheckRange refuses a range that is not well formed.
func CheckRange(host string) error {
	if !parseRange(host).IsValid() {
		return protocol.Errorf(kerr.InvalidRequest, "the host %q is no range of addresses: write it like 192.0.2.0/24 or 2001:db8::/32", host)
	}
	return nil
}

// coversHost reports whether an ACL's host takes in a caller's. It sees through the spellings of an address: Java
// writes ::1 as 0:0:0:0:0:0:0:1.
func coversHost(pattern, host string) bool {
	if pattern == wildcard || pattern == host {
		return true
	}
	caller, err := netip.ParseAddr(host)
	if err != nil {
		return false
	}
	caller = caller.Unmap().WithZone("")
	if IsRange(pattern) {
		return parseRange(pattern).Contains(caller)
	}
	named, _ := netip.ParseAddr(pattern)
	return named.Unmap().WithZone("") == caller
}

// parseRange returns a prefix that is not valid if the text is no range. It reads more than [netip.ParsePrefix] does,
// since a DENY that Kafka's controllers stored must hold here too.
func parseRange(text string) netip.Prefix {
	addrText, bitsText, _ := strings.Cut(text, "/")
	if !strings.Contains(text, ":") {
		return parseIPv4Range(addrText, bitsText)
	}
	if strings.HasPrefix(addrText, "[") && strings.HasSuffix(addrText, "]") {
		addrText = addrText[1 : len(addrText)-1]
	}
	addr, _ := netip.ParseAddr(addrText)
	bits, err := strconv.Atoi(bitsText)
	if err != nil || addr.Is4In6() {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(addr, bits)
}

// parseIPv4Range takes leading zeros for decimal ones, as Kafka does.
func parseIPv4Range(addrText, bitsText string) netip.Prefix {
	var octets [4]byte
	parts := strings.SplitN(addrText, ".", len(octets))
	for i, part := range parts {
		octet, err := strconv.ParseUint(part, 10, 8)
		if err != nil || len(part) > 3 {
			return netip.Prefix{}
		}
		octets[i] = byte(octet)
	}
	bits, err := strconv.ParseUint(bitsText, 10, 8)
	if err != nil || len(bitsText) > 2 || len(parts) < len(octets) {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(netip.AddrFrom4(octets), int(bits))
}
