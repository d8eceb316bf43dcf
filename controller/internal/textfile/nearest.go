package textfile

// Nearest returns the known key that is at most two typing mistakes away, if there is one.
func Nearest(name string, known []string) (best string) {
	least := 3
	for _, key := range known {
		if lengths := len(key) - len(name); -least < lengths && lengths < least {
			if d := distance(name, key); d < least {
				best = key
				least = d
			}
		}
	}
	return best
}

// distance counts the letters to add, drop or change.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
