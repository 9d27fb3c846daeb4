// Package pemfile reads the certificates and keys that settings name.
package pemfile

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/spillway-go/spillway/internal/bounded"
)

// maxMiB has room for many times the authorities that a system trusts.
const maxMiB = 4

// Authorities returns the certificates in a file, of which there must be one at least.
func Authorities(path string) (*x509.CertPool, error) {
	pem, err := bounded.ReadFile(path, maxMiB)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s has no PEM certificate", path)
	}
	return pool, nil
}

// KeyPair returns a certificate with its private key.
func KeyPair(certPath, keyPath string) (tls.Certificate, error) {
	cert, err := bounded.ReadFile(certPath, maxMiB)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := bounded.ReadFile(keyPath, maxMiB)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}
