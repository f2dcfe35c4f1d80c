package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strings"
	"time"
)

// Certificate is a key pair, in memory and as PEM files.
type Certificate struct {
	TLS               tls.Certificate
	CertFile, KeyFile string
}

// CA is a throw-away certificate authority.
type CA struct {
	Certificate
	// Pool trusts this authority alone.
	Pool *x509.CertPool
}

// NewCA makes an authority.
func NewCA(t T) *CA {
	t.Helper()
	ca := &CA{Pool: x509.NewCertPool()}
	ca.Certificate = sign(t, nil, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "test authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})
	ca.Pool.AddCert(ca.TLS.Leaf)
	return ca
}

// Issue makes a certificate that is good for a client, and for a server on 127.0.0.1, localhost or, if the name is a Service's, that name.
// Kubernetes reads the name and organizations as a user and its groups.
func (ca *CA) Issue(t T, name string, organizations ...string) Certificate {
	t.Helper()
	hosts := []string{"localhost"}
	if strings.HasSuffix(name, ".svc") {
		hosts = append(hosts, name)
	}
	return sign(t, ca, &x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: organizations},
		DNSNames:    hosts,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

// ClientConfig trusts this authority, and presents a new certificate from it.
func (ca *CA) ClientConfig(t T) *tls.Config {
	t.Helper()
	return &tls.Config{RootCAs: ca.Pool, Certificates: []tls.Certificate{ca.Issue(t, "client").TLS}}
}

// sign gives the template a new key. With no authority it signs itself.
func sign(t T, ca *CA, template *x509.Certificate) Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 1, 0)
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if ca != nil {
		signer = ca.TLS
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	Must(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	Must(t, err)

	c := Certificate{
		CertFile: WriteFile(t, "tls.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))),
		KeyFile:  WriteFile(t, "tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))),
	}
	c.TLS, err = tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	Must(t, err)
	return c
}
