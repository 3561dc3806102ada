package kerberos

import (
	"errors"

	"example.com/millrace/config"
	"example.com/millrace/contrib/kerberos/krb5"
)

// A Config says who a client or a server is.
type Config struct {
	// Principal is a name such as flume/_HOST@EXAMPLE.COM, in which _HOST stands for this
	// machine. Without a realm it is in the default one.
	Principal string
	// Keytab is the path of the file with the principal's keys. A replaced file takes
	// effect without a restart.
	Keytab string
	// Krb5Conf is the path of krb5.conf. Empty means $KRB5_CONFIG, or else /etc/krb5.conf.
	Krb5Conf string
}

// login reads the files. Its errors name the keys that Flume has for the two settings.
func (c Config) login(principalKey, keytabKey string) (*krb5.Login, error) {
	err := errors.Join(
		required(principalKey, c.Principal, "a Kerberos principal, such as flume/_HOST@EXAMPLE.COM"),
		required(keytabKey, c.Keytab, "the path of the principal's keytab"))
	if err != nil {
		return nil, err
	}
	login, err := krb5.NewLogin(c.Principal, c.Keytab, c.Krb5Conf)
	if err != nil {
		return nil, &config.ConfigError{Key: keytabKey, Err: err}
	}
	return login, nil
}

func required(key, value, want string) error {
	if value == "" {
		return &config.ConfigError{Key: key, Err: config.ErrNotSet, Want: want}
	}
	return nil
}
