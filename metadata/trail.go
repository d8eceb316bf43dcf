package metadata

import "slices"

// maxTrailWeight bounds the steps and topic names that an image remembers of its past.
const maxTrailWeight = 4096

// trail records which topics the last few steps towards an image touched, so that a Delta
// between near images need not look at every topic. It keeps no earlier image alive.
type trail struct {
	from     *generation // of the image that this step began with
	touched  []string
	previous *trail
	weight   int
}

func (t *trail) extend(from *generation, touched []string) *trail {
	step := &trail{from: from, touched: touched, weight: 1 + len(touched)}
	switch {
	case step.weight > maxTrailWeight:
		return nil
	case t != nil && t.weight+step.weight <= maxTrailWeight:
		step.previous = t
		step.weight += t.weight
	}
	return step
}

// since returns, in order, the topics touched since an earlier image, if the trail leads back that far.
func (t *trail) since(earlier *Image) ([]string, bool) {
	var touched []string
	for step := t; step != nil; step = step.previous {
		touched = append(touched, step.touched...)
		if step.from == earlier.generation {
			slices.Sort(touched)
			return slices.Compact(touched), true
		}
	}
	return nil, false
}
