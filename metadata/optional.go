package metadata

// Optional is a value that may be absent. In a record, absent means null or "unchanged".
type Optional[T any] struct {
	Value T
	Set   bool
}

// Some returns an Optional that holds value.
func Some[T any](value T) Optional[T] { return Optional[T]{Value: value, Set: true} }

// Or returns the value if there is one, and otherwise fallback.
func (o Optional[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}
