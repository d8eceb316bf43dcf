package configs

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	pushInterval = "interval.ms"
	// ClientMatch is the config that selects a subscription's clients, by regular expressions.
	ClientMatch = "match"
)

// clientMetricsDefinitions is the configs of a subscription, by which brokers ask clients to send their metrics (KIP-714).
func clientMetricsDefinitions() []Definition {
	return []Definition{
		{pushInterval, intFrom(math.MinInt32), "300000", ""},
		{ClientMatch, listOf(notEmpty()), "", ""},
		{"metrics", listOf(notEmpty()), "", ""},
	}
}

// CheckClientMetrics checks all the configs that a subscription would have. With an error it returns Kafka's code
// for it, which is not the same for all.
func CheckClientMetrics(values map[string]string) (*kerr.Error, error) {
	const of = kmsg.ConfigResourceTypeClientMetrics
	names := slices.Sorted(maps.Keys(values))
	for _, name := range names {
		if _, known := Lookup(of, name); !known {
			return kerr.InvalidRequest, unknown(of, name)
		}
	}
	for _, name := range names {
		if err := Check(of, name, values[name]); err != nil {
			return kerr.InvalidConfig, err
		}
	}
	if interval, set := values[pushInterval]; set {
		if err := (Definition{Name: pushInterval, Kind: intIn(100, 3_600_000)}).check(interval); err != nil {
			return kerr.InvalidRequest, err
		}
	}
	for _, condition := range SplitList(values[ClientMatch]) {
		if err := checkClientCondition(condition); err != nil {
			return kerr.InvalidConfig, fmt.Errorf("%s cannot have %q: %w", ClientMatch, condition, err)
		}
	}
	return nil, nil
}

func checkClientCondition(condition string) error {
	property, pattern, _ := strings.Cut(strings.TrimRight(condition, "="), "=")
	if pattern == "" || strings.Contains(pattern, "=") {
		return errors.New("write it like client_id=billing-.*")
	}
	properties := oneOf("client_id", "client_instance_id", "client_software_name", "client_software_version", "client_source_address", "client_source_port")
	if err := properties.Check(property); err != nil {
		return fmt.Errorf("before the = %w", err)
	}
	return checkPattern(strings.TrimSpace(pattern))
}

var (
	patternFlags = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\(\?[imsU-]+`) })
	// bracesInPlace matches the parts of a pattern in which Java allows a brace: an escape, a class and a repetition.
	bracesInPlace = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\[pPx]\{.*?\}|\\.|\[.*?\]|\{\d+(,\d*)?\}`) })
)

// checkPattern allows the regular expressions that Go and Java both read. The brokers compile them with Java, but
// what only Java has, such as looking ahead, cannot be checked here.
func checkPattern(pattern string) error {
	// Ignoring case makes no pattern invalid, and can make a short one take milliseconds to parse.
	withCase := patternFlags().ReplaceAllStringFunc(pattern, func(flags string) string { return strings.ReplaceAll(flags, "i", "s") })
	if _, err := syntax.Parse(withCase, syntax.Perl); err != nil {
		return fmt.Errorf("use a regular expression that both Go and Java read: %w", err)
	}
	if rest := bracesInPlace().ReplaceAllString(pattern, " "); strings.Contains(rest, "{") || strings.Contains(rest, "(?P") {
		return errors.New(`use a regular expression that Java reads: write \{ for a brace, and (?<name> for a named group`)
	}
	return nil
}
