package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Integer is the constraint on the variable behind a [Number].
type Integer interface{ ~int | ~int32 | ~int64 }

var errTooLarge = errors.New("too large")

// A Number is a [Key] whose value has a range. Its methods refine the
// declaration and return it, for chaining.
type Number[T Integer] struct {
	setting   *Setting[T]
	low, high *T
	unit      T
	noun      func() string // what a value is, apart from its range
}

// newNumber declares a number. parseSuffixed reads a value that names its own
// unit, and is nil if there are none.
func newNumber[T Integer](dst *T, spec Spec, noun string, parseSuffixed func(string) (T, error)) *Number[T] {
	n := &Number[T]{unit: 1, noun: func() string { return noun }}
	n.setting = newSetting(dst, spec, func(text string) (T, error) {
		value, err := parseScaled(text, n.unit)
		if errors.Is(err, errInvalid) && parseSuffixed != nil {
			value, err = parseSuffixed(text)
		}
		if err == nil && (n.low != nil && value < *n.low || n.high != nil && value > *n.high) {
			err = errInvalid
		}
		return value, err
	}).Word()
	return n
}

// parseScaled returns the whole number in text times unit.
func parseScaled[T Integer](text string, unit T) (T, error) {
	count, err := strconv.ParseInt(text, 10, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, errInvalid
	}
	value := T(count) * unit
	if err != nil || int64(value/unit) != count {
		return 0, errTooLarge
	}
	return value, nil
}

// Int declares a whole number in decimal.
func Int[T Integer](dst *T, name, help string) *Number[T] {
	return newNumber(dst, Spec{Name: name, Help: help, Type: "integer"}, "a whole number", nil)
}

// Port declares a TCP or UDP port, from 1 to 65535. A listener that lets the
// system choose adds Min(0).
func Port(dst *int, name, help string) *Number[int] {
	return newNumber(dst, Spec{Name: name, Help: help, Type: "port"}, "a port", nil).Min(1).Max(math.MaxUint16)
}

// Duration declares a time that is not negative. A bare number is milliseconds
// unless [Number.Unit] says otherwise, and Go's spelling, such as 1m30s, works
// too.
func Duration(dst *time.Duration, name, help string) *Number[time.Duration] {
	n := newNumber(dst, Spec{Name: name, Help: help, Type: "duration"}, "", func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ToLower(text))
		if err != nil {
			return 0, errInvalid
		}
		return d, nil
	})
	n.noun = func() string { return "a duration (such as 30s, or a number of " + unitName(n.unit) + ")" }
	return n.Unit(time.Millisecond).Min(0)
}

func unitName(unit time.Duration) string {
	switch unit {
	case time.Millisecond:
		return "milliseconds"
	case time.Second:
		return "seconds"
	case time.Minute:
		return "minutes"
	default:
		return "times " + unit.String()
	}
}

// sizeUnits are the suffixes of a size, largest first. KB and MB are left out
// because people disagree on what they mean.
var sizeUnits = []struct {
	suffix string
	bytes  int64
}{{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}}

// Size declares a number of bytes, bare or followed by KiB, MiB or GiB.
func Size[T Integer](dst *T, name, help string) *Number[T] {
	spec := Spec{Name: name, Help: help, Type: "size"}
	n := newNumber(dst, spec, "a size (in bytes, or with KiB, MiB or GiB)", func(text string) (T, error) {
		for _, u := range sizeUnits {
			if count, ok := strings.CutSuffix(strings.ToLower(text), strings.ToLower(u.suffix)); ok {
				return parseScaled(strings.TrimSpace(count), T(u.bytes))
			}
		}
		return 0, errInvalid
	})
	n.setting.format = func(size T) string {
		for _, u := range sizeUnits {
			if size != 0 && int64(size)%u.bytes == 0 {
				return fmt.Sprint(int64(size)/u.bytes, u.suffix)
			}
		}
		return fmt.Sprint(size)
	}
	return n.Min(0)
}

// Default is like [Setting.Default].
func (n *Number[T]) Default(value T) *Number[T] {
	n.setting.Default(value)
	return n
}

// Required is like [Setting.Required].
func (n *Number[T]) Required() *Number[T] {
	n.setting.Required()
	return n
}

// Alias is like [Setting.Alias].
func (n *Number[T]) Alias(oldSpellings ...string) *Number[T] {
	n.setting.Alias(oldSpellings...)
	return n
}

// Min gives the lowest valid value.
func (n *Number[T]) Min(low T) *Number[T] {
	n.low = &low
	return n
}

// Max gives the highest valid value.
func (n *Number[T]) Max(high T) *Number[T] {
	n.high = &high
	return n
}

// Unit gives what a bare number counts, such as [time.Second] for a [Duration].
// It panics unless unit is positive.
func (n *Number[T]) Unit(unit T) *Number[T] {
	if unit <= 0 {
		panic("config: the unit of " + n.setting.spec.Name + " is not positive")
	}
	n.unit = unit
	return n
}

// Spec implements [Key].
func (n *Number[T]) Spec() Spec { return n.described().Spec() }

func (n *Number[T]) bind(b *binder) { n.described().bind(b) }

// described returns the setting with its range put into words.
func (n *Number[T]) described() *Setting[T] {
	s := *n.setting
	s.spec.Valid = n.noun()
	switch {
	case n.low != nil && n.high != nil:
		s.spec.Valid += " from " + s.format(*n.low) + " to " + s.format(*n.high)
	case n.low != nil:
		s.spec.Valid += " of at least " + s.format(*n.low)
	case n.high != nil:
		s.spec.Valid += " of at most " + s.format(*n.high)
	}
	return &s
}
