// Package kdc runs MIT Kerberos's key distribution centre on loopback.
//
// It needs the programs of Debian's packages krb5-kdc and krb5-admin-server, but
// neither root nor their services: all that it reads and writes is in one directory.
package kdc

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"example.com/millrace/agent/test/internal/loopback"
)

// Realm is the realm of every principal.
const Realm = "MILLRACE.TEST"

// A KDC is a running key distribution centre.
type KDC struct {
	// Conf is the path of a krb5.conf for its clients.
	Conf string

	dir    string
	server *exec.Cmd
	stdin  io.Closer
}

// A Principal is an identity that can log in.
type Principal struct {
	Name   string // with the realm
	Keytab string // the path of a file with its keys
}

const clientConf = `[libdefaults]
  default_realm = %[1]s
  dns_lookup_kdc = false
  dns_lookup_realm = false
  udp_preference_limit = 1

[realms]
  %[1]s = {
    kdc = %[2]s
  }
`

const serverConf = `[kdcdefaults]
  kdc_listen = %[2]s
  kdc_tcp_listen = %[2]s

[realms]
  %[1]s = {
    database_name = %[3]s/principals
    key_stash_file = %[3]s/stash
    max_renewable_life = 7d
    default_principal_flags = +preauth
  }

[logging]
  default = FILE:%[3]s/kdc.log
`

// Start creates a realm in the directory dir and serves it. The caller must close it.
func Start(ctx context.Context, dir string) (*KDC, error) {
	k := &KDC{Conf: filepath.Join(dir, "krb5.conf"), dir: dir}
	if err := k.start(ctx); err != nil {
		return nil, fmt.Errorf("kdc: %w", err)
	}
	return k, nil
}

func (k *KDC) start(ctx context.Context) error {
	ports, err := loopback.FreePorts(1)
	if err != nil {
		return err
	}
	addr := "127.0.0.1:" + ports[0]
	if err := os.WriteFile(k.Conf, fmt.Appendf(nil, clientConf, Realm, addr), 0o600); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(k.dir, "kdc.conf"), fmt.Appendf(nil, serverConf, Realm, addr, k.dir), 0o600); err != nil {
		return err
	}
	if err := k.run(ctx, `kdb5_util create -s -P throwaway`); err != nil {
		return fmt.Errorf("creating the realm, which needs the packages krb5-kdc and krb5-admin-server: %w", err)
	}
	// The shell kills the KDC when its standard input closes, which also happens if this process crashes.
	k.server = k.shell(context.WithoutCancel(ctx), `krb5kdc -n & read -r _; kill $!; wait`)
	if k.stdin, err = k.server.StdinPipe(); err != nil {
		return err
	}
	if err := k.server.Start(); err != nil {
		return err
	}
	if err := loopback.Await(ctx, addr); err != nil {
		k.Close()
		return fmt.Errorf("%w\n%s", err, k.Log())
	}
	return nil
}

// Add creates a principal, such as "flume" or "kafka/localhost", and writes its keytab.
func (k *KDC) Add(ctx context.Context, name string) (Principal, error) {
	p := Principal{Name: name + "@" + Realm, Keytab: filepath.Join(k.dir, strings.ReplaceAll(name, "/", "_")+".keytab")}
	if err := k.run(ctx, `kadmin.local add_principal -randkey "$1" && kadmin.local ktadd -k "$2" "$1"`, p.Name, p.Keytab); err != nil {
		return Principal{}, fmt.Errorf("kdc: adding %s: %w", name, err)
	}
	return p, nil
}

// LimitTicketLife shortens the tickets that p gets, and those that others get for it.
func (k *KDC) LimitTicketLife(ctx context.Context, p Principal, life time.Duration) error {
	return k.run(ctx, `kadmin.local modify_principal -maxlife "$1" "$2"`, life.String(), p.Name)
}

// Option returns the argument that points a JVM, or Millrace's agent, to the KDC.
func (k *KDC) Option() string { return "-Djava.security.krb5.conf=" + k.Conf }

// Log returns the KDC's log, which has a line for each ticket that was requested.
func (k *KDC) Log() string {
	text, err := os.ReadFile(filepath.Join(k.dir, "kdc.log"))
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Close stops the KDC, and waits for it to exit.
func (k *KDC) Close() {
	k.stdin.Close()
	_ = k.server.Wait() // reports the kill
}

func (k *KDC) run(ctx context.Context, script string, args ...string) error {
	if out, err := k.shell(ctx, script, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

func (k *KDC) shell(ctx context.Context, script string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH") + ":/usr/sbin",
		"KRB5_CONFIG=" + k.Conf,
		"KRB5_KDC_PROFILE=" + filepath.Join(k.dir, "kdc.conf"),
	}
	return cmd
}
