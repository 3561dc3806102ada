// Package httpauth makes an HTTP server demand a bearer token or a password.
//
// A server holds [Credentials], declares their Keys, calls Validate once those are
// bound, and calls Admit for each request. A sink declares their ClientKeys instead.
package httpauth

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"

	"example.com/millrace/config"
)

// The names of the keys.
const (
	KeyToken    = "auth.token"
	KeyUsername = "auth.username"
	KeyPassword = "auth.password"
)

// DeniedMessage is the message for a request without the credentials.
const DeniedMessage = "the token or password is missing or wrong"

// Credentials are what a client must present: a token, or a user name and password, or
// either if both are set. The zero value admits everyone.
type Credentials struct{ Token, Username, Password string }

// Keys declares the keys.
func (c *Credentials) Keys() []config.Key {
	return []config.Key{
		config.Secret(&c.Token, KeyToken,
			"A token that clients must send, as `Authorization: Bearer` or as the password of any user.").Security().NotEmpty(),
		config.String(&c.Username, KeyUsername, "A user name that clients must send, by basic authentication.").Security().NotEmpty(),
		config.Secret(&c.Password, KeyPassword, "That user's password.").Security().NotEmpty(),
	}
}

// ClientKeys declares the same keys for a sink.
func (c *Credentials) ClientKeys() []config.Key {
	return []config.Key{
		config.Secret(&c.Token, KeyToken, "A token to send as `Authorization: Bearer`.").Security().NotEmpty(),
		config.String(&c.Username, KeyUsername, "A user name to send by basic authentication.").Security().NotEmpty(),
		config.Secret(&c.Password, KeyPassword, "That user's password.").Security().NotEmpty(),
	}
}

// Validate refuses credentials that no client could send, or that anyone could guess.
func (c *Credentials) Validate() error {
	var errs []error
	refuseIf := func(wrong bool, key string, cause error, want string) {
		if wrong {
			errs = append(errs, &config.ConfigError{Key: key, Err: cause, Want: want})
		}
	}
	refuseIf(c.Username != "" && c.Password == "", KeyPassword, config.ErrNotSet, "a password, since "+KeyUsername+" is set")
	refuseIf(c.Username == "" && c.Password != "", KeyUsername, config.ErrNotSet, "a user name, since "+KeyPassword+" is set")
	refuseIf(strings.Contains(c.Username, ":"), KeyUsername, nil, "a name without a colon")
	for _, secret := range []struct{ key, text string }{{KeyToken, c.Token}, {KeyPassword, c.Password}} {
		refuseIf(strings.ContainsAny(secret.text, "\r\n"), secret.key, nil, "one line")
		// A reference with no value is kept as literal text, which is no secret.
		refuseIf(strings.HasPrefix(secret.text, "${") && strings.HasSuffix(secret.text, "}"),
			secret.key, errors.New("the ${...} reference has no value"), "a secret")
	}
	return errors.Join(errs...)
}

// Required reports whether clients must authenticate.
func (c *Credentials) Required() bool { return c.Token != "" || c.Password != "" }

// Allows reports whether r has the credentials, or none are required. The time that it
// takes does not depend on how much of a guess is right.
func (c *Credentials) Allows(r *http.Request) bool {
	if !c.Required() {
		return true
	}
	if username, password, ok := r.BasicAuth(); ok {
		// A browser can ask its user only for a password, so the token counts as one.
		return matches(username, c.Username)&matches(password, c.Password)|matches(password, c.Token) == 1
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && matches(strings.TrimSpace(token), c.Token) == 1
}

// Admit is like [Credentials.Allows], and responds with 401 if it returns false.
func (c *Credentials) Admit(w http.ResponseWriter, r *http.Request) bool {
	if c.Allows(r) {
		return true
	}
	w.Header().Add("WWW-Authenticate", `Basic realm="Millrace", charset="UTF-8"`)
	if c.Token != "" {
		w.Header().Add("WWW-Authenticate", `Bearer realm="Millrace"`)
	}
	http.Error(w, DeniedMessage, http.StatusUnauthorized)
	return false
}

// matches returns 1 if secret is set and equals given, and otherwise 0. Comparing
// hashes hides the secret's length too.
func matches(given, secret string) int {
	if secret == "" {
		return 0
	}
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:])
}
