//go:build unix

package main

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gokraft/gokraft/controller/kafkaconfig"
)

// selfSigned returns a certificate for 127.0.0.1 with its key, and adds it to the roots.
func selfSigned(t *testing.T, serial int64, roots *x509.CertPool) string {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	certificate, err := x509.CreateCertificate(nil, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	roots.AppendCertsFromPEM(text)
	return string(text)
}

func fileWithKeystore(t *testing.T, addr, keystore, more string) string {
	return controllerFile(t, 1, addr, "listener.security.protocol.map=CONTROLLER:SSL\nssl.keystore.type=PEM\nssl.keystore.location="+keystore+"\n"+more)
}

// It is not parallel, since every controller that this process serves gets the signal.
func TestHangUpLoadsARenewedCertificate(t *testing.T) {
	roots := x509.NewCertPool()
	addr := freeAddr(t)
	keystore := saved(t, selfSigned(t, 1, roots))
	stop := serving(t, fileWithKeystore(t, addr, keystore, ""), "--cluster-id", "test")
	stopPlain := serving(t, controllerFile(t, 1, freeAddr(t), ""), "--cluster-id", "plain")
	shown := func() int64 {
		conn, err := (&tls.Dialer{Config: &tls.Config{RootCAs: roots}}).DialContext(t.Context(), "tcp", addr)
		must(t, err)
		defer conn.Close()
		return conn.(*tls.Conn).ConnectionState().PeerCertificates[0].SerialNumber.Int64()
	}
	must(t, os.WriteFile(keystore, []byte(selfSigned(t, 2, roots)), 0o600))
	if serial := shown(); serial != 1 {
		t.Fatalf("before the signal it shows certificate %d", serial)
	}
	must(t, syscall.Kill(os.Getpid(), syscall.SIGHUP))
	for deadline := time.Now().Add(time.Minute); shown() != 2; {
		if time.Now().After(deadline) {
			t.Fatal("it still shows the old certificate")
		}
	}
	stop().succeeds("loaded the certificate anew", "stopping")
	stopPlain().succeeds("this node uses none", "stopping")
}

func TestARenewalThatCannotWorkKeepsTheCertificate(t *testing.T) {
	roots := x509.NewCertPool()
	keystore := saved(t, selfSigned(t, 1, roots))
	load := func(file string) func() (*kafkaconfig.Server, error) {
		return func() (*kafkaconfig.Server, error) { return kafkaconfig.LoadServer(file, kafkaconfig.Options{}) }
	}
	running, err := load(fileWithKeystore(t, "localhost:9093", keystore, ""))()
	must(t, err)
	for want, file := range map[string]string{
		"ssl.keystore.location":      fileWithKeystore(t, "localhost:9093", saved(t, "half a file"), ""),
		"the truststore has changed": fileWithKeystore(t, "localhost:9093", keystore, "ssl.truststore.type=PEM\nssl.truststore.location="+keystore),
		"no longer has":              controllerFile(t, 1, "localhost:9093", ""),
	} {
		r := &renewal{running: running.Controller, load: load(file)}
		if err := r.renew(); !strings.Contains(fmt.Sprint(err), want) || r.current.Load() != nil {
			t.Errorf("got the error %v, want one with %q and no new certificate", err, want)
		}
	}
}
