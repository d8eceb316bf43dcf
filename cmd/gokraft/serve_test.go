package main

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/raftlog"
)

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return filepath.ToSlash(path)
}

// freeAddr leaves a connection on the port, which keeps the system from giving it to another test.
func freeAddr(t *testing.T) string {
	listener := listen(t)
	near, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	must(t, err)
	far, err := listener.Accept()
	must(t, errors.Join(err, listener.Close()))
	t.Cleanup(func() { must(t, errors.Join(near.Close(), far.Close())) })
	return listener.Addr().String()
}

func controllerFile(t *testing.T, id int, addr, more string) string {
	return saved(t, fmt.Sprintf("process.roles=controller\nnode.id=%d\nlisteners=CONTROLLER://%s\ncontroller.quorum.bootstrap.servers=%[2]s\n"+
		"controller.listener.names=CONTROLLER\nlog.dirs=%s\n%s", id, addr, filepath.ToSlash(t.TempDir()), more))
}

// serving returns once the controller listens. stop does what SIGTERM does, and returns what it logged.
func serving(t *testing.T, args ...string) (stop func() result) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	logs, stderr := io.Pipe()
	outcome := result{t: t, args: args}
	listening := make(chan struct{})
	var tasks sync.WaitGroup
	tasks.Go(func() {
		outcome.status = run(ctx, append([]string{"serve"}, args...), nil, io.Discard, stderr)
		_ = stderr.Close()
	})
	tasks.Go(func() {
		announce := sync.OnceFunc(func() { close(listening) })
		defer announce()
		for lines := bufio.NewScanner(logs); lines.Scan(); {
			outcome.stdout += lines.Text() + "\n"
			if strings.Contains(lines.Text(), "msg=listening") {
				announce()
			}
		}
	})
	<-listening
	stop = func() result {
		cancel()
		tasks.Wait()
		return outcome
	}
	t.Cleanup(func() { stop() })
	return stop
}

func TestServeNeedsTheClusterIDOnlyOnce(t *testing.T) {
	t.Parallel()
	addr := freeAddr(t)
	file := controllerFile(t, 1, addr, "num.io.threads=8\nnum.partition=3\n")
	gokraft(t, "serve", file).fails(exitFailed, "needs --cluster-id")
	stop := serving(t, file, "--cluster-id", "orders", "--override", "min.insync.replicas=2")
	gokraft(t, "configs", "describe", "--cluster", "--bootstrap", addr).succeeds("min.insync.replicas  2")
	stop().succeeds("have no effect here: num.io.threads, num.partition", "did you mean num.partitions?", "stopping")

	gokraft(t, "serve", file, "--cluster-id", "other").fails(exitFailed, `belongs to cluster "orders"`)
	serving(t, file)
	gokraft(t, "quorum", "status", "--json", "--bootstrap", addr).succeeds(`"orders"`)
}

func TestServeFoundsAClusterAtARelease(t *testing.T) {
	t.Parallel()
	addr := freeAddr(t)
	file := controllerFile(t, 1, addr, "")
	gokraft(t, "serve", file, "--cluster-id", "orders", "--release-version", "3.8").fails(exitFailed, `"3.8" is not a release`, "3.9 to 4.4")
	serving(t, file, "--cluster-id", "orders", "--release-version", "4.1")
	gokraft(t, "topics", "list", "--bootstrap", addr).succeeds() // only a cluster that is founded answers this
	gokraft(t, "log", "--bootstrap", addr).succeeds(`name="metadata.version" featureLevel=27`)
}

func TestServeHandsLeadershipOverWhenStopped(t *testing.T) {
	t.Parallel()
	addrs := map[int32]string{0: freeAddr(t), 1: freeAddr(t), 2: freeAddr(t)}
	for id := int32(1); id < 3; id++ { // left to themselves, these would stand for election only after an hour
		node, err := controller.Open(controller.Config{NodeID: id, ClusterID: "test", Dir: t.TempDir(), Voters: addrs, Raft: raftlog.Tuning{ElectionTimeout: time.Hour}})
		must(t, err)
		defer node.Kill()
	}
	voters := fmt.Sprintf("controller.quorum.voters=0@%s,1@%s,2@%s", addrs[0], addrs[1], addrs[2])
	stop := serving(t, controllerFile(t, 0, addrs[0], voters), "--cluster-id", "test")
	gokraft(t, "quorum", "status", "--bootstrap", addrs[1]).succeeds("Active controller  0")
	stop().succeeds()
	gokraft(t, "quorum", "status", "--bootstrap", addrs[1]).succeeds("0     standby")
}

const brokerFile = "process.roles=broker\nbroker.id=2\ncontroller.quorum.voters=1@c1:9093\ncontroller.listener.names=CONTROLLER\nlog.dirs=a,b\nnum.io.threads=8\n"

func TestServeRefusesTheBrokerRole(t *testing.T) {
	gokraft(t, "serve", saved(t, brokerFile)).fails(exitFailed, "stores no topic data", "gokraft dev")
}

func TestCheckAFile(t *testing.T) {
	file := saved(t, brokerFile)
	gokraft(t, "check", "--config", file).succeeds("broker  2     localhost:9092  localhost:9092  a,b", "no effect here: num.io.threads", "broker.id is deprecated", "is valid")
	gokraft(t, "check", "--config", file, "--ignore-broker-id").fails(exitFailed, "node.id is not set")
	gokraft(t, "check", "--config", file, "--override", "broker.heartbeat.interval.ms=2s", "--override", "log.dirs=").fails(exitFailed,
		"gokraft: "+file+": log.dirs is empty", "gokraft: "+file+`: broker.heartbeat.interval.ms is "2s"`)
	gokraft(t, "check", "--json", "--config", controllerFile(t, 1, "localhost:9093", "log.dirs=c")).printsJSON(`{
		"roles": [{"role": "controller", "id": 1, "listen": "localhost:9093", "address": "localhost:9093", "dirs": ["c"]}],
		"warnings": ["log.dirs is set more than once: the value on line 7 wins"], "unused": []}`)
	gokraft(t, "check", "--config", file, "--override", "log.dirs").fails(exitMisuse, "NAME=VALUE")
	gokraft(t, "check").fails(exitMisuse, "--bootstrap", "--config", "path")
	gokraft(t, "check", "--config", file, "--bootstrap", "localhost:1").fails(exitMisuse, "none of the others")
}

// loopbackPEM returns a certificate for 127.0.0.1 that signs itself, and its key.
func loopbackPEM(t *testing.T) string {
	server := httptest.NewTLSServer(nil)
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

func TestCommandsLogInOverTLS(t *testing.T) {
	t.Parallel()
	addr := freeAddr(t)
	store := saved(t, loopbackPEM(t))
	const plain, scram = "org.apache.kafka.common.security.plain.PlainLoginModule", "org.apache.kafka.common.security.scram.ScramLoginModule"
	serving(t, controllerFile(t, 1, addr, `listener.security.protocol.map=CONTROLLER:SASL_SSL
		ssl.keystore.type=PEM
		ssl.keystore.location=`+store+`
		sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
		listener.name.controller.plain.sasl.jaas.config=`+plain+` required user_admin="secret" user_alice="secret" user_old="atb";
		authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
		super.users=User:admin`), "--cluster-id", "test")
	as := func(mechanism, module, user, password string) result {
		return gokraft(t, "brokers", "list", "--bootstrap", addr, "--command-config", saved(t, fmt.Sprintf(
			"security.protocol=SASL_SSL\nssl.truststore.type=PEM\nssl.truststore.location=%s\nsasl.mechanism=%s\nsasl.jaas.config=%s required username=%q password=%q;",
			store, mechanism, module, user, password)))
	}
	as("PLAIN", plain, "admin", "secret").succeeds()
	as("SCRAM-SHA-256", scram, "admin", "secret").succeeds()
	as("SCRAM-SHA-512", scram, "admin", "secret").succeeds()
	as("PLAIN", plain, "admin", "wrong").fails(exitFailed, "the password is wrong")
	as("PLAIN", plain, "alice", "secret").fails(exitFailed, "User:alice lacks DESCRIBE on the cluster")
	// Java reads this password with a tab. The first release read it as atb, and that still logs in.
	as("PLAIN", plain, "old", `a\tb`).fails(exitFailed, "User:old lacks DESCRIBE on the cluster")
	as("GSSAPI", plain, "admin", "secret").fails(exitFailed, `sasl.mechanism is "GSSAPI"`)
	gokraft(t, "brokers", "list", "--bootstrap", addr).fails(exitFailed, "TLS")
}
