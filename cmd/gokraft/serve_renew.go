package main

import (
	"crypto/tls"
	"errors"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/kafkaconfig"
)

// renewal holds the certificate that a running node shows, to callers and to its peers.
type renewal struct {
	running *controller.Config
	load    func() (*kafkaconfig.Server, error)
	current atomic.Pointer[tls.Certificate]
}

// renewOnHangUp changes a node's settings, before it is opened, so that each SIGHUP loads its certificate anew.
// It catches the signal even for a node without TLS, which would otherwise die without handing over.
func renewOnHangUp(config *controller.Config, load func() (*kafkaconfig.Server, error)) (stop func()) {
	r := &renewal{running: config, load: load}
	if secure := config.Security.TLS; secure != nil {
		r.current.Store(&secure.Certificates[0])
		secure.Certificates = nil
		secure.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return r.current.Load(), nil }
		secure.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return r.current.Load(), nil }
	}
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for range hangUps {
			if err := r.renew(); err != nil {
				config.Logger.Warn("SIGHUP has changed nothing", "cause", err)
			}
		}
	})
	return func() {
		signal.Stop(hangUps)
		close(hangUps)
		renewing.Wait()
	}
}

// renew loads the whole file, which also checks that the other controllers will accept the new certificate's name.
func (r *renewal) renew() error {
	running := r.running.Security.TLS
	if running == nil {
		return errors.New("it only renews a certificate, and this node uses none: restart it to change a setting")
	}
	server, err := r.load()
	if err != nil {
		return err
	}
	if server.Controller == nil || server.Controller.Security.TLS == nil {
		return errors.New("the file no longer has a controller with TLS: restart the node to change that")
	}
	loaded := server.Controller.Security.TLS
	if !loaded.RootCAs.Equal(running.RootCAs) {
		return errors.New("the truststore has changed, which takes a restart")
	}
	r.current.Store(&loaded.Certificates[0])
	r.running.Logger.Info("loaded the certificate anew; any other setting takes a restart", "expires", loaded.Certificates[0].Leaf.NotAfter)
	return nil
}
