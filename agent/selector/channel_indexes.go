package selector

import (
	"fmt"
	"slices"
	"strings"

	"example.com/millrace/config"
)

// positions returns the sorted indexes of names in members, which are a source's channels.
// key is the key that lists the names.
func positions(members []string, key string, names []string) ([]int, error) {
	var found []int
	for _, name := range names {
		position := slices.Index(members, name)
		if position < 0 {
			return nil, &config.ConfigError{
				Key: key, Value: strings.Join(names, " "),
				Err:  fmt.Errorf("%q is not a channel of this source", name),
				Want: "names from " + strings.Join(members, ", "),
			}
		}
		found = append(found, position)
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// without returns the positions in all that are not in some.
func without(all, some []int) []int {
	return slices.DeleteFunc(slices.Clone(all), func(position int) bool { return slices.Contains(some, position) })
}
