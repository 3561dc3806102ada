package s3

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"example.com/millrace/config"
)

// An identity says how requests are signed.
type identity struct {
	credentials                           aws.CredentialsProvider // nil for AWS's default chain
	role, externalID, policy, stsEndpoint string
}

type provider int

const (
	staticKeys provider = iota + 1
	defaultChain
	anonymous
	assumedRole
)

// providers are the classes of Hadoop and of AWS's Java SDKs, without their packages.
var providers = map[string]provider{
	"SimpleAWSCredentialsProvider":            staticKeys,
	"TemporaryAWSCredentialsProvider":         staticKeys,
	"AnonymousAWSCredentialsProvider":         anonymous,
	"AssumedRoleCredentialProvider":           assumedRole,
	"ContainerCredentialsProvider":            defaultChain,
	"DefaultAWSCredentialsProviderChain":      defaultChain,
	"DefaultCredentialsProvider":              defaultChain,
	"EC2ContainerCredentialsProviderWrapper":  defaultChain,
	"EnvironmentVariableCredentialsProvider":  defaultChain,
	"IAMInstanceCredentialsProvider":          defaultChain,
	"InstanceProfileCredentialsProvider":      defaultChain,
	"ProfileAWSCredentialsProvider":           defaultChain,
	"ProfileCredentialsProvider":              defaultChain,
	"WebIdentityTokenCredentialsProvider":     defaultChain,
	"WebIdentityTokenFileCredentialsProvider": defaultChain,
}

func parseIdentity(props map[string]string) (id identity, err error) {
	id = identity{role: props[keyRole], externalID: props[keyExternalID], policy: props[keyRolePolicy]}
	id.stsEndpoint, err = parseEndpoint(keySTSEndpoint, props[keySTSEndpoint], true)
	if err != nil {
		return id, err
	}
	access, secret := props[keyAccessKey], props[keySecretKey]
	switch {
	case access != "" && secret == "":
		return id, &config.ConfigError{Key: keySecretKey, Err: config.ErrNotSet, Want: "the secret of " + keyAccessKey}
	case access == "" && secret+props[keySessionToken] != "":
		return id, &config.ConfigError{Key: keyAccessKey, Err: config.ErrNotSet, Want: "the access key of that secret or token"}
	case access == "" && props[keyProviders] == "" && keystoreOf(props) != "":
		return id, &config.ConfigError{Key: keyAccessKey, Err: errors.New("is not set, and Millrace does not read Hadoop's credential stores"),
			Want: "the access key, or " + keyProviders + " = DefaultCredentialsProvider for AWS's environment and roles"}
	}
	chosen, err := chooseProvider(props[keyProviders], access != "")
	if chosen == assumedRole {
		if id.role == "" {
			return id, &config.ConfigError{Key: keyRole, Err: config.ErrNotSet, Want: "the role for AssumedRoleCredentialProvider"}
		}
		chosen, err = chooseProvider(props[prefix+"assumed.role.credentials.provider"], access != "")
	}
	switch chosen {
	case staticKeys:
		id.credentials = credentials.NewStaticCredentialsProvider(access, secret, props[keySessionToken])
	case anonymous:
		id.credentials = aws.AnonymousCredentials{}
	case defaultChain, assumedRole:
	}
	return id, err
}

func keystoreOf(props map[string]string) string {
	return cmp.Or(props[prefix+"security.credential.provider.path"], props["hadoop.security.credential.provider.path"])
}

// chooseProvider returns the first in a list of classes that can give credentials.
func chooseProvider(classes string, hasKeys bool) (provider, error) {
	classes = cmp.Or(classes, "SimpleAWSCredentialsProvider,DefaultCredentialsProvider")
	for class := range strings.FieldsSeq(strings.ReplaceAll(classes, ",", " ")) {
		switch p := providers[class[strings.LastIndexByte(class, '.')+1:]]; {
		case p == 0:
			return 0, &config.ConfigError{Key: keyProviders, Err: fmt.Errorf("the class %s is not supported", class),
				Want: "Hadoop's or AWS's own providers; a profile's credential_process can replace a custom one"}
		case p != staticKeys || hasKeys:
			return p, nil
		}
	}
	return 0, &config.ConfigError{Key: keyAccessKey, Err: config.ErrNotSet, Want: "an access key, since " + keyProviders + " allows nothing else"}
}

// assumeRole replaces the credentials in cfg with those of the role, if there is one.
func (id *identity) assumeRole(cfg *aws.Config) {
	if id.role == "" {
		return
	}
	client := sts.NewFromConfig(*cfg, func(o *sts.Options) { o.BaseEndpoint = cmp.Or(optional(id.stsEndpoint), o.BaseEndpoint) })
	cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(client, id.role, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.ExternalID, o.Policy = "millrace", optional(id.externalID), optional(id.policy)
	}), renewEarly)
}

// renewEarly keeps credentials from expiring between a request's signing and its arrival.
func renewEarly(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewalMargin }
