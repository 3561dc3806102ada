package s3

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"example.com/millrace/config"
)

// The names of Hadoop's properties, which are also a sink's keys.
const (
	prefix           = "fs.s3a."
	keyEndpoint      = prefix + "endpoint"
	keyRegion        = prefix + "endpoint.region"
	keyPathStyle     = prefix + "path.style.access"
	keyTLS           = prefix + "connection.ssl.enabled"
	keyAccessKey     = prefix + "access.key"
	keySecretKey     = prefix + "secret.key"
	keySessionToken  = prefix + "session.token"
	keyProviders     = prefix + "aws.credentials.provider"
	keyRole          = prefix + "assumed.role.arn"
	keyExternalID    = prefix + "assumed.role.external.id"
	keyRolePolicy    = prefix + "assumed.role.policy"
	keySTSEndpoint   = prefix + "assumed.role.sts.endpoint"
	keyEncryption    = prefix + "encryption.algorithm"
	keyEncryptionKey = prefix + "encryption.key"
	keyACL           = prefix + "acl.default"
	keyStorageClass  = prefix + "create.storage.class"
	keyPartSize      = prefix + "multipart.size"
)

var properties = [...]struct {
	name, help string
	secret     bool
	oldName    string
}{
	{name: keyEndpoint, help: "The URL or host of an S3-compatible store. Without it, AWS."},
	{name: keyRegion, help: "The bucket's region, if it cannot be discovered."},
	{name: keyPathStyle, help: "`true` puts the bucket in the URL's path, not in its host name."},
	{name: keyTLS, help: "`false` uses HTTP for an endpoint that has no scheme."},
	{name: keyAccessKey, help: "The access key. Without it, AWS's environment variables, files and roles are used.", secret: true},
	{name: keySecretKey, help: "The secret key for `fs.s3a.access.key`.", secret: true},
	{name: keySessionToken, help: "The token of a temporary access key.", secret: true},
	{name: keyProviders, help: "The credential providers, by Hadoop's class names."},
	{name: keyRole, help: "The ARN of a role to assume, using the sink's other credentials."},
	{name: keyExternalID, help: "The external ID for the assumed role.", secret: true},
	{name: keyRolePolicy, help: "A JSON policy that restricts the assumed role."},
	{name: keySTSEndpoint, help: "The URL or host of the STS that grants the assumed role."},
	{name: keyEncryption, help: "Server-side encryption: `AES256`, `SSE-KMS`, `DSSE-KMS` or `SSE-C`.", oldName: prefix + "server-side-encryption-algorithm"},
	{name: keyEncryptionKey, help: "The KMS key's ID or ARN, or the SSE-C key in Base64.", secret: true, oldName: prefix + "server-side-encryption.key"},
	{name: keyACL, help: "The canned ACL of new objects, such as `BucketOwnerFullControl`."},
	{name: keyStorageClass, help: "The storage class of new objects, such as `intelligent_tiering`."},
	{name: keyPartSize, help: "The size above which an object is uploaded in parts, and of each part. The default is `16M`."},
}

// unsupported are the properties that protect data or choose an identity in ways that
// cannot be honoured, each with what to do instead.
var unsupported = map[string]string{
	prefix + "accesspoint.arn":          "use the access point's alias as the bucket",
	prefix + "accesspoint.required":     "use the access point's alias as the bucket",
	prefix + "custom.signers":           "requests are signed with Signature Version 4",
	prefix + "delegation.token.binding": "use an access key or a role",
	prefix + "encryption.context":       "use a KMS key whose policy needs no context",
	prefix + "endpoint.fips":            "set AWS_USE_FIPS_ENDPOINT=true",
	prefix + "proxy.host":               "set HTTPS_PROXY",
	prefix + "access.grants.enabled":    "use an access key or a role",
}

// Settings are the fs.s3a keys of one sink.
type Settings struct{ values [len(properties)]string }

// Keys declares the fs.s3a keys.
func (s *Settings) Keys() (keys []config.Key) {
	for i, p := range properties {
		value := &s.values[i]
		key := config.String(value, p.name, p.help).Word()
		if p.secret {
			key = config.Secret(value, p.name, p.help)
		}
		if p.oldName != "" {
			key = key.Alias(p.oldName)
		}
		if p.secret || p.name == keyEncryption || p.name == keyRole || p.name == keyEndpoint {
			key = key.NotEmpty() // an unset variable must not choose another identity or destination
		}
		keys = append(keys, key)
	}
	return keys
}

// own returns the keys that are set.
func (s *Settings) own() map[string]string {
	own := map[string]string{}
	for i, p := range properties {
		if s.values[i] != "" {
			own[p.name] = s.values[i]
		}
	}
	return own
}

// AnyKey returns one of the keys that are set, or "".
func (s *Settings) AnyKey() string {
	if names := slices.Sorted(maps.Keys(s.own())); len(names) > 0 {
		return names[0]
	}
	return ""
}

// merge returns a bucket's properties. The sink's keys win over Hadoop's for that bucket,
// and those over Hadoop's for all buckets.
func (s *Settings) merge(hadoop map[string]string, bucket string) map[string]string {
	forBucket := map[string]string{}
	for name, value := range hadoop {
		if rest, ok := strings.CutPrefix(name, prefix+"bucket."+bucket+"."); ok {
			forBucket[prefix+rest] = value
		}
	}
	merged := map[string]string{}
	for _, layer := range []map[string]string{hadoop, forBucket, s.own()} {
		if layer[keyAccessKey] != "" {
			delete(merged, keySessionToken) // it belongs to another access key
		}
		maps.Copy(merged, layer)
		for _, p := range properties {
			if old := layer[p.oldName]; old != "" && layer[p.name] == "" {
				merged[p.name] = old
			}
		}
	}
	return merged
}

// options are a bucket's properties, checked.
type options struct {
	identity
	encryption
	endpoint, region string
	pathStyle        bool
	acl              types.ObjectCannedACL
	storageClass     types.StorageClass
	partSize         int64
}

const (
	minPartSize     = 5 << 20
	defaultPartSize = 16 << 20
	maxPartSize     = 5 << 30
)

var regionInHost = regexp.MustCompile(`\bs3[.-](?:dualstack\.)?([a-z]{2}(?:-[a-z]+)+-\d+)\.`)

func parseOptions(props map[string]string) (o options, err error) {
	var useTLS bool
	typed := config.Properties{keyPathStyle: props[keyPathStyle], keyTLS: props[keyTLS], keyPartSize: withBinaryUnit(props[keyPartSize])}
	_, err = config.Bind(typed, []config.Key{
		config.Bool(&o.pathStyle, keyPathStyle, ""),
		config.Bool(&useTLS, keyTLS, "").Default(true),
		config.Size(&o.partSize, keyPartSize, "").Min(minPartSize).Max(maxPartSize).Default(defaultPartSize),
	})
	errs := make([]error, 5)
	o.endpoint, errs[0] = parseEndpoint(keyEndpoint, props[keyEndpoint], useTLS)
	o.identity, errs[1] = parseIdentity(props)
	o.encryption, errs[2] = parseEncryption(props[keyEncryption], props[keyEncryptionKey])
	o.acl, errs[3] = parseChoice(keyACL, props[keyACL], o.acl.Values())
	o.storageClass, errs[4] = parseChoice(keyStorageClass, props[keyStorageClass], o.storageClass.Values())
	o.region = props[keyRegion]
	if match := regionInHost.FindStringSubmatch(o.endpoint); match != nil {
		o.region = cmp.Or(o.region, match[1])
	}
	for _, name := range slices.Sorted(maps.Keys(unsupported)) {
		if value := props[name]; value != "" && !strings.EqualFold(value, "false") {
			errs = append(errs, &config.ConfigError{Key: name, Err: errors.New("is set in Hadoop's configuration, but is not supported; " + unsupported[name])})
		}
	}
	return o, errors.Join(err, errors.Join(errs...))
}

// withBinaryUnit rewrites Hadoop's 64M as 64MiB.
func withBinaryUnit(size string) string {
	if upper := strings.ToUpper(size); strings.TrimRight(upper, "KMG") != upper {
		return upper + "iB"
	}
	return size
}

func parseEndpoint(key, text string, useTLS bool) (string, error) {
	switch {
	case text == "" || text == "s3.amazonaws.com": // it serves only one region
		return "", nil
	case strings.Contains(text, "://"):
	case useTLS:
		text = "https://" + text
	default:
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" {
		return "", &config.ConfigError{Key: key, Err: errors.New("not an endpoint"), Want: "a host or a URL, such as https://s3.example.com:9000"}
	}
	return u.String(), nil
}

// parseChoice ignores case and separators, in which Hadoop's spellings differ from S3's.
func parseChoice[T ~string](key, text string, choices []T) (T, error) {
	if text == "" {
		return "", nil
	}
	bare := strings.NewReplacer("-", "", "_", "").Replace
	for _, choice := range choices {
		if strings.EqualFold(bare(text), bare(string(choice))) {
			return choice, nil
		}
	}
	return "", &config.ConfigError{Key: key, Value: text, Want: fmt.Sprint("one of ", choices)}
}

// encryption holds the values of S3's headers for server-side encryption.
type encryption struct {
	algorithm                                   types.ServerSideEncryption
	kmsKey                                      *string
	customerAlgorithm, customerKey, customerMD5 *string
}

func parseEncryption(algorithm, key string) (e encryption, err error) {
	switch strings.ToUpper(algorithm) {
	case "":
	case "AES256", "SSE-S3":
		e.algorithm = types.ServerSideEncryptionAes256
	case "SSE-KMS":
		e.algorithm, e.kmsKey = types.ServerSideEncryptionAwsKms, optional(key)
	case "DSSE-KMS":
		e.algorithm, e.kmsKey = types.ServerSideEncryptionAwsKmsDsse, optional(key)
	case "SSE-C":
		raw, err := base64.StdEncoding.DecodeString(key)
		if err != nil || len(raw) != 32 {
			return e, &config.ConfigError{Key: keyEncryptionKey, Err: errors.New("not a key for SSE-C"), Want: "32 bytes in Base64"}
		}
		sum, err := md5Of(strings.NewReader(string(raw)))
		return encryption{customerAlgorithm: new("AES256"), customerKey: &key, customerMD5: sum}, err
	default:
		return e, &config.ConfigError{Key: keyEncryption, Value: algorithm, Want: "AES256, SSE-KMS, DSSE-KMS or SSE-C; client-side encryption is not supported"}
	}
	if key != "" && e.kmsKey == nil {
		return e, &config.ConfigError{Key: keyEncryptionKey, Err: errors.New("has no effect with this encryption algorithm"), Want: keyEncryption + " = SSE-KMS, DSSE-KMS or SSE-C"}
	}
	return e, nil
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
