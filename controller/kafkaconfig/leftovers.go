package kafkaconfig

import (
	_ "embed"
	"maps"
	"slices"
	"strings"

	"github.com/gokraft/gokraft/controller/internal/textfile"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
)

// serverKeys is the name of every key of Kafka 4.4's server, so that a real one is not taken for a misspelling.
//
//go:embed keys.txt
var serverKeys string

const listenerPrefix = "listener.name."

// Notes is what the user should be told about a file that was accepted.
type Notes struct {
	// Warnings are whole sentences, such as that a key looks misspelt.
	Warnings []string
	// Unused is the keys that have no effect, in order.
	Unused []string
}

// notes accounts for every key that nothing has looked at.
func (f *file) notes(known []string) Notes {
	var unused []string
	for _, key := range slices.Sorted(maps.Keys(f.values)) {
		if f.used[key] {
			continue
		}
		unused = append(unused, key)
		_, name := splitListenerKey(key)
		switch near := nearest(name, known); {
		case near == name:
		case near != "" && isSecurity(near):
			f.fail("%s is not a key, and security may depend on it: did you mean %s?", key, near)
		case near != "":
			f.warn("%s is not a key: did you mean %s?", key, near)
		case isSecurity(name) || name != key:
			f.fail("%s is not a key that Kafka 4.4 has, and security may depend on it: correct it, or remove it", key)
		}
	}
	return Notes{Warnings: f.warnings, Unused: unused}
}

func isSecurity(name string) bool {
	return slices.ContainsFunc([]string{"ssl.", "sasl.", "security.", "authorizer.", "principal.", "super.users", "allow.everyone", "listener.security"},
		func(start string) bool { return strings.HasPrefix(name, start) })
}

// splitListenerKey takes listener.name.LISTENER[.MECHANISM].NAME apart.
func splitListenerKey(key string) (listener, name string) {
	rest, ok := strings.CutPrefix(key, listenerPrefix)
	if !ok {
		return "", key
	}
	listener, name, _ = strings.Cut(rest, ".")
	for _, mechanism := range []string{"plain.", "scram-sha-256.", "scram-sha-512.", "gssapi.", "oauthbearer."} {
		name = strings.TrimPrefix(name, mechanism)
	}
	return listener, name
}

// refuse fails on a key that would change who may do what, unless it only repeats Kafka's default.
func (s scope) refuse(names ...string) {
	for _, name := range names {
		key := s.key(name)
		definition, _ := configs.Lookup(kmsg.ConfigResourceTypeBroker, name)
		byDefault := map[string]string{"ssl.principal.mapping.rules": "DEFAULT", "connections.max.reauth.ms": "0"}[name] + definition.Default
		if value := s.text(key); value != "" && value != byDefault {
			s.fail("%s is a security setting that gokraft cannot honour: remove it", key)
		}
	}
}

// nearest returns the known key that a name is likely to be meant for, if there is one.
func nearest(name string, known []string) string {
	if slices.Contains(known, name) {
		return name
	}
	return textfile.Nearest(strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(name)), known)
}
