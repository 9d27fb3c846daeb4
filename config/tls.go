package config

import (
	"crypto/tls"
	"fmt"

	"github.com/spillway-go/spillway/internal/setting"
	"github.com/spillway-go/spillway/internal/transport/pemfile"
)

// TLS names the PEM files for a connection. A server that the system trusts, and that
// asks for no certificate, needs none.
type TLS struct {
	// CAFile has the authorities to trust in place of the system's.
	CAFile string
	// CertFile and KeyFile are the client's certificate and its private key.
	CertFile, KeyFile string
}

func (t *TLS) table(section string) setting.Table {
	return setting.Table{
		{Key: section + ".tls.ca_file", Value: setting.Path(&t.CAFile), Usage: "PEM `FILE` of the authorities to trust (default the system's)"},
		{Key: section + ".tls.cert_file", Value: setting.Path(&t.CertFile), Usage: "PEM `FILE` of the client's certificate"},
		{Key: section + ".tls.key_file", Value: setting.Path(&t.KeyFile), Usage: "PEM `FILE` of that certificate's private key"},
	}
}

func (t TLS) isSet() bool { return t != TLS{} }

func (t TLS) check(section string) error {
	return refuseIf((t.CertFile == "") != (t.KeyFile == ""),
		section+".tls.cert_file and "+section+".tls.key_file need each other")
}

// load returns nil if no file is named.
func (t TLS) load(section string) (*tls.Config, error) {
	if !t.isSet() {
		return nil, nil
	}
	config := new(tls.Config)
	if t.CAFile != "" {
		authorities, err := pemfile.Authorities(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("%s.tls.ca_file: %w", section, err)
		}
		config.RootCAs = authorities
	}
	if t.CertFile != "" {
		certificate, err := pemfile.KeyPair(t.CertFile, t.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("%[1]s.tls.cert_file and %[1]s.tls.key_file: %w", section, err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
