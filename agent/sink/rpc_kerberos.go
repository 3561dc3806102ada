package sink

import (
	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/contrib/kerberos"
	"example.com/millrace/contrib/kerberos/krb5"
	"example.com/millrace/rpcclient"
)

// configureKerberos adds the option that the sink's clients need if kerberos is true.
// They share it, so that a restart keeps the tickets.
func (s *rpc) configureKerberos(setup *component.Setup) error {
	if s.settings.word(rpcclient.KeyKerberos) != "true" {
		return nil
	}
	authenticator, err := kerberos.LoadClientAuthenticator(s.settings.values, setup.Defines[krb5.ConfigProperty])
	switch {
	case err == nil:
		s.options = append(s.options, rpcclient.WithAuthenticator(authenticator))
	case !s.settings.thrift: // the likelier mistake
		err = &config.ConfigError{Key: rpcclient.KeyKerberos, Value: "true", Want: "false, or a sink of type thrift"}
	}
	return s.settings.explain(err)
}
