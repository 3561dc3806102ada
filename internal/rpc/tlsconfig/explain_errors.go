package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
	"unicode"

	"example.com/millrace/internal/rpc/link"
)

// Explain adds the cause and the fix to an error from a handshake or from the
// first read after one, which is where a TLS 1.3 client learns that it was
// refused. It serves client and server alike, and returns other errors as they
// are.
//
// A peer that only closes the connection, as an agent without TLS may, gives no clue,
// so that error is returned as it is too.
func Explain(err error) error {
	if errors.As(err, new(*explainedError)) {
		return err
	}
	if advice := diagnose(err); advice != "" {
		return &explainedError{advice: advice, err: err}
	}
	return err
}

// Permanent reports whether err, explained or not, will recur until someone
// changes a setting or a file.
func Permanent(err error) bool {
	var invalid x509.CertificateInvalidError
	if errors.As(err, &invalid) && isEarly(invalid) {
		return false
	}
	return diagnose(err) != ""
}

type explainedError struct {
	advice string
	err    error
}

func (e *explainedError) Error() string {
	// The peer chooses the names in its certificate, line breaks included.
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, e.advice+" ("+e.err.Error()+")")
}

func (e *explainedError) Unwrap() error { return e.err }

const (
	adviceNoCertificate = "the server demands a client certificate from an authority that it trusts: " +
		"set keystore on the client, or have the server trust the one that it holds"
	adviceRefused = "the peer refused our certificate, or wanted one and got none: " +
		"check that keystore holds one that is current, has the expected name and is trusted by the peer's truststore"
	adviceProtocol = "the two sides share no TLS version: compare their include-protocols and exclude-protocols"
	adviceSuite    = "the two sides share no cipher suite that fits the server's key: " +
		"compare their include-cipher-suites and exclude-cipher-suites"
)

// alertAdvice is by the alert's number in RFC 8446, section 6.
var alertAdvice = map[tls.AlertError]string{
	40:  adviceSuite + "; or else " + adviceNoCertificate,
	42:  adviceRefused,
	43:  adviceRefused,
	44:  adviceRefused,
	45:  "the peer says that our certificate has expired: renew the one in keystore, or check both clocks",
	46:  adviceRefused,
	48:  "the peer does not trust our certificate: add it or its authority to the peer's truststore, or change keystore",
	70:  adviceProtocol,
	71:  adviceSuite,
	116: adviceNoCertificate,
}

// textAdvice is for the errors of crypto/tls that have no type.
var textAdvice = []struct{ text, advice string }{
	{"tls: client didn't provide a certificate", "the client sent no certificate that is trusted by truststore: set keystore on the client"},
	{"tls: client offered only unsupported versions", adviceProtocol},
	{"tls: server selected unsupported protocol version", adviceProtocol},
	{"tls: no cipher suite supported by both", adviceSuite},
	{"tls: server chose an unconfigured cipher suite", adviceSuite},
}

// diagnose returns the advice for err, or "" if there is none.
func diagnose(err error) string {
	if err == nil {
		return ""
	}
	var failed *tls.CertificateVerificationError
	if errors.As(err, &failed) {
		return diagnoseCertificate(failed.Err)
	}
	var bad tls.RecordHeaderError
	if errors.As(err, &bad) {
		if bad.RecordHeader[0] == link.ZlibMagic {
			return "the peer's response is compressed: check that its source has ssl on, " +
				"and set compression-type = deflate and compression-order = encrypt-first"
		}
		return "the peer does not speak TLS: check the port, and that ssl is the same on both sides"
	}
	// The type of a received alert is private, but it prints as AlertError does.
	for alert, advice := range alertAdvice {
		if strings.Contains(err.Error(), "remote error: "+alert.Error()) {
			return advice
		}
	}
	for _, known := range textAdvice {
		if strings.Contains(err.Error(), known.text) {
			return known.advice
		}
	}
	return ""
}

func diagnoseCertificate(err error) string {
	var mismatch x509.HostnameError
	if errors.As(err, &mismatch) {
		return diagnoseName(mismatch)
	}
	var invalid x509.CertificateInvalidError
	if errors.As(err, &invalid) && invalid.Reason == x509.Expired {
		if isEarly(invalid) {
			return "the peer's certificate is not valid yet: check both clocks"
		}
		return fmt.Sprintf("the peer's certificate %q expired on %s: renew it in the peer's keystore",
			invalid.Cert.Subject, invalid.Cert.NotAfter.Format(time.DateOnly))
	}
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		return "the peer's certificate is from an unknown authority: " +
			"add that authority, or the certificate itself, to truststore"
	}
	return "the peer's certificate cannot be verified: check truststore, and the peer's keystore"
}

func diagnoseName(e x509.HostnameError) string {
	if !hasOnlyCommonName(e.Certificate) {
		return fmt.Sprintf("the server's certificate is not for %q: "+
			"connect by one of its names, or give one as server-name", e.Host)
	}
	kind := "dns:"
	if net.ParseIP(e.Host) != nil {
		kind = "ip:"
	}
	return fmt.Sprintf("the server's certificate has only a Common Name, %q: "+
		"give that as server-name, with a truststore, or reissue it with keytool's -ext SAN=%s%s",
		e.Certificate.Subject.CommonName, kind, e.Host)
}

func isEarly(e x509.CertificateInvalidError) bool {
	return e.Reason == x509.Expired && time.Now().Before(e.Cert.NotBefore)
}
