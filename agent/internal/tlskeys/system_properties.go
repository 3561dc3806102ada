package tlskeys

import (
	"errors"
	"slices"
	"strings"

	"example.com/millrace/config"
	"example.com/millrace/internal/rpc/tlsconfig"
)

// The JVM's own properties that restrict TLS. They are not read here.
var (
	jvmProtocols = []string{"https.protocols", "jdk.tls.client.protocols", "jdk.tls.server.protocols"}
	jvmSuites    = []string{"https.cipherSuites", "jdk.tls.client.cipherSuites", "jdk.tls.server.cipherSuites"}
)

const jvmRevocation = "com.sun.net.ssl.checkRevocation"

// CheckDefine returns an error for a -D property that asks for a security setting
// and would be ignored, or nil.
//
// It checks only names that are meant for the agent or to Java's TLS. Others may
// be variables for a JAAS or Hadoop file, or be for parts of a JVM, such as JMX,
// that do not exist here. The monitoring server checks its own properties.
func CheckDefine(defines map[string]string, name string) *config.ConfigError {
	refuse := func(want string) *config.ConfigError {
		return &config.ConfigError{Key: name, Err: config.ErrIgnoredSecurity, Want: want}
	}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(strings.ToLower(name), prefix) }
	switch value := defines[name]; {
	case value == "", isGlobal(name), hasPrefix("flume.monitoring."):
	case slices.Contains(jvmProtocols, name):
		if !strings.Contains(value, "TLSv1.2") { // the oldest that is on by default
			return refuse("-D" + globals[tlsconfig.KeyIncludeProtocols].property + " instead")
		}
	case slices.Contains(jvmSuites, name):
		return refuse("-D" + globals[tlsconfig.KeyIncludeCipherSuites].property + " instead")
	case name == jvmRevocation, slices.ContainsFunc([]string{"flume.", "millrace.", "javax.net.ssl."}, hasPrefix):
		configErr, _ := errors.AsType[*config.ConfigError](config.Properties(defines).CheckIgnored(name))
		return configErr
	}
	return nil
}

// isGlobal includes the stores' types and providers, which a file's content makes
// unnecessary, and the size of Java's session cache.
func isGlobal(name string) bool {
	for _, g := range globals {
		if name == g.property || name == g.property+"Type" || name == g.property+"Provider" {
			return true
		}
	}
	return name == "javax.net.ssl.sessionCacheSize"
}
