package configs

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kind is a config's type, and the values that it allows.
type Kind struct {
	Type  kmsg.ConfigType
	check func(value string) error // if nil, every value is allowed
}

// Check reports why a value is not allowed. As in Kafka, blanks around it do not count.
func (k Kind) Check(value string) error {
	if k.check == nil {
		return nil
	}
	return k.check(strings.TrimSpace(value))
}

func whole(t kmsg.ConfigType, least, most int64) Kind {
	return Kind{t, func(value string) error {
		if n, err := strconv.ParseInt(value, 10, 64); err != nil || n < least || n > most {
			return fmt.Errorf("use a whole number from %d to %d", least, most)
		}
		return nil
	}}
}

func intIn(least, most int64) Kind { return whole(kmsg.ConfigTypeInt, least, most) }
func intFrom(least int64) Kind     { return intIn(least, math.MaxInt32) }
func longFrom(least int64) Kind    { return whole(kmsg.ConfigTypeLong, least, math.MaxInt64) }
func anyLong() Kind                { return longFrom(math.MinInt64) }
func anyShort() Kind               { return whole(kmsg.ConfigTypeShort, math.MinInt16, math.MaxInt16) }
func anyDouble() Kind              { return doubleIn(-math.MaxFloat64, math.MaxFloat64) }
func text() Kind                   { return Kind{Type: kmsg.ConfigTypeString} }
func list() Kind                   { return Kind{Type: kmsg.ConfigTypeList} }
func class() Kind                  { return Kind{Type: kmsg.ConfigTypeClass} }
func password() Kind               { return Kind{Type: kmsg.ConfigTypePassword} }

func gzipLevel() Kind {
	return Kind{kmsg.ConfigTypeInt, func(value string) error {
		if value != "-1" && intIn(1, 9).Check(value) != nil {
			return errors.New("use a whole number from 1 to 9, or -1")
		}
		return nil
	}}
}

func doubleIn(least, most float64) Kind {
	return Kind{kmsg.ConfigTypeDouble, func(value string) error {
		if last := len(value) - 1; last > 0 && strings.ContainsAny(value[last:], "dDfF") { // Java accepts a suffix, as in 0.5d
			value = value[:last]
		}
		// Go accepts underscores, as in 0_1, and Java does not.
		n, err := strconv.ParseFloat(value, 64)
		if err != nil || strings.Contains(value, "_") || math.IsNaN(n) || n < least || n > most {
			return fmt.Errorf("use a number from %g to %g", least, most)
		}
		return nil
	}}
}

func boolean() Kind {
	return Kind{kmsg.ConfigTypeBoolean, func(value string) error {
		if !strings.EqualFold(value, "true") && !strings.EqualFold(value, "false") {
			return errors.New("use true or false")
		}
		return nil
	}}
}

func oneOf(choices ...string) Kind {
	return Kind{kmsg.ConfigTypeString, func(value string) error {
		if !slices.Contains(choices, value) {
			return fmt.Errorf("use one of %s", strings.Join(choices, ", "))
		}
		return nil
	}}
}

func listOf(item Kind) Kind {
	return Kind{kmsg.ConfigTypeList, func(value string) error {
		if value == "" {
			return nil
		}
		for element := range strings.SplitSeq(value, ",") {
			if err := item.Check(element); err != nil {
				return fmt.Errorf("%w, separated by commas", err)
			}
		}
		return nil
	}}
}

func notEmpty() Kind {
	return Kind{kmsg.ConfigTypeString, func(value string) error {
		if value == "" {
			return errors.New("use elements that are not empty")
		}
		return nil
	}}
}

func distinct(list Kind) Kind {
	return Kind{list.Type, func(value string) error {
		elements := slices.Sorted(slices.Values(SplitList(value)))
		if len(slices.Compact(elements)) < len(elements) {
			return errors.New("name each element once")
		}
		return list.Check(value)
	}}
}

func throttledReplicas() Kind {
	isNumber := func(text string) bool {
		return text != "" && !strings.ContainsFunc(text, func(c rune) bool { return c < '0' || c > '9' })
	}
	return Kind{kmsg.ConfigTypeList, func(value string) error {
		for pair := range strings.SplitSeq(value, ",") {
			pair = strings.Trim(pair, " \t\n\f\r")
			partition, broker, _ := strings.Cut(pair, ":")
			if value != "*" && pair != "" && (!isNumber(partition) || !isNumber(broker)) {
				return errors.New("use * or partition:broker pairs, separated by commas")
			}
		}
		return nil
	}}
}

// SplitList returns the elements of a list value.
func SplitList(value string) (elements []string) {
	if strings.TrimSpace(value) == "" {
		return nil
	}
	for element := range strings.SplitSeq(value, ",") {
		elements = append(elements, strings.TrimSpace(element))
	}
	return elements
}

// IsTrue reads a boolean value that has passed its check.
func IsTrue(value string) bool { return strings.EqualFold(strings.TrimSpace(value), "true") }

// Number reads a whole number that has passed its check.
func Number(value string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	return n
}

// Differ reports whether two values differ as text, apart from case and surrounding blanks.
func Differ(a, b string) bool { return !strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }
