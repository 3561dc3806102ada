package source

import (
	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/contrib/kerberos"
	"example.com/millrace/contrib/kerberos/krb5"
	"example.com/millrace/rpcserver"
)

const keyKerberos = "kerberos"

// kerberosKeys are the Thrift source's settings for Kerberos.
type kerberosKeys struct {
	enabled bool
	config  kerberos.Config
}

func (k *kerberosKeys) keys() []config.Key {
	return []config.Key{
		config.Bool(&k.enabled, keyKerberos, "Whether senders must authenticate with Kerberos.").Default(false),
		config.String(&k.config.Principal, kerberos.KeyAgentPrincipal, "The source's Kerberos principal. `_HOST` stands for this machine.").Word(),
		config.String(&k.config.Keytab, kerberos.KeyAgentKeytab, "The keytab of that principal. It is read again for each connection."),
	}
}

// authenticator returns nil if Kerberos is off.
func (k *kerberosKeys) authenticator(setup *component.Setup) (rpcserver.Authenticator, error) {
	if k.enabled {
		k.config.Krb5Conf = setup.Defines[krb5.ConfigProperty]
		return kerberos.NewServerAuthenticator(k.config)
	}
	const noEffect = "has no effect: senders are not authenticated unless kerberos = true"
	if k.config.Principal != "" {
		setup.Warn(kerberos.KeyAgentPrincipal, noEffect)
	}
	if k.config.Keytab != "" {
		setup.Warn(kerberos.KeyAgentKeytab, noEffect)
	}
	return nil, nil
}
