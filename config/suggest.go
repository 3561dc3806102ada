package config

// Suggest returns the known name that name was probably meant to be, or "" if
// none is close. It guesses as [Bind] does for an unknown key.
func Suggest(name string, known ...string) string {
	keys := make([]Key, len(known))
	for i, candidate := range known {
		keys[i] = String(nil, candidate, "")
	}
	return nearest(fold(name), keys).Name
}
