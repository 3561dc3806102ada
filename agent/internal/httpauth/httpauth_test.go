package httpauth_test

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/httpauth"
	"example.com/millrace/config"
)

func bind(props config.Properties) (*httpauth.Credentials, error) {
	c := new(httpauth.Credentials)
	if _, err := config.Bind(props, c.Keys()); err != nil {
		return nil, err
	}
	return c, c.Validate()
}

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

func TestOnlyTheConfiguredCredentialsAreAdmitted(t *testing.T) {
	for name, tc := range map[string]struct {
		props             config.Properties
		admitted, refused []string
	}{
		"none": {admitted: []string{"", "Bearer x"}},
		"token": {
			config.Properties{"auth.token": "t0ken"},
			[]string{"Bearer t0ken", "bearer  t0ken", basic("anyone:t0ken"), basic(":t0ken")},
			[]string{"", "Bearer", "Bearer t0ke", "Bearer t0kens", "Bearer T0KEN", "t0ken", "Digest t0ken", basic(":"), basic("t0ken:")},
		},
		"password": {
			config.Properties{"auth.username": "ops", "auth.password": "pä:ss"},
			[]string{basic("ops:pä:ss")},
			[]string{"", "Bearer ", "Bearer pä:ss", basic("ops:"), basic("other:pä:ss"), basic(":"), "Basic !"},
		},
		"both": {
			config.Properties{"auth.token": "t0ken", "auth.username": "ops", "auth.password": "pass"},
			[]string{"Bearer t0ken", basic("ops:pass")},
			[]string{"Bearer pass", basic("other:pass")},
		},
	} {
		c, err := bind(tc.props)
		require.NoError(t, err, name)
		for status, headers := range map[int][]string{http.StatusOK: tc.admitted, http.StatusUnauthorized: tc.refused} {
			for _, header := range headers {
				w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
				r.Header.Set("Authorization", header)
				assert.Equal(t, status == http.StatusOK, c.Admit(w, r), "%s: %s", name, header)
				assert.Equal(t, status, w.Code, "%s: %s", name, header)
				assert.Equal(t, status == http.StatusOK, w.Header().Get("WWW-Authenticate") == "")
			}
		}
	}
}

func TestCredentialsThatWouldProtectNothingAreRefused(t *testing.T) {
	for _, tc := range []struct {
		props config.Properties
		key   string
	}{
		{config.Properties{"auth.token": " "}, "auth.token"},
		{config.Properties{"auth.token": "${env:UNSET}"}, "auth.token"},
		{config.Properties{"auth.token": "hunter2\nhunter3"}, "auth.token"},
		{config.Properties{"auth.tokn": "hunter2"}, "auth.tokn"},
		{config.Properties{"auth.username": "ops"}, "auth.password"},
		{config.Properties{"auth.password": "hunter2"}, "auth.username"},
		{config.Properties{"auth.username": "a:b", "auth.password": "hunter2"}, "auth.username"},
	} {
		_, err := bind(tc.props)
		var wrong *config.ConfigError
		require.ErrorAs(t, err, &wrong, tc.props)
		assert.Equal(t, tc.key, wrong.Key)
		assert.NotContains(t, err.Error(), "hunter")
	}
}
