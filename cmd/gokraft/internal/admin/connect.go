// Package admin reads and changes a cluster in the same way through a controller and through a broker.
//
// Changes are made by the methods of controller.Client, whose requests both answer. The state is
// an image: a controller supplies one, and from a broker's answers one is put together.
package admin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

const clientName = "gokraft"

// Connector makes every connection that a command needs.
type Connector struct {
	// Timeout is the command's, so that no client gives up before it.
	Timeout time.Duration
	TLS     *tls.Config
	Login   controller.Login
}

func (c Connector) controllerClient(addrs []string) (*controller.Client, error) {
	return controller.DialWith(controller.ClientConfig{TLS: c.TLS, Login: c.Login, RequestTimeout: c.Timeout}, addrs...)
}

func (c Connector) kafkaClient(addr string) (*kgo.Client, error) {
	timeout := min(max(c.Timeout, time.Second), 15*time.Minute) // the range that kgo allows
	options := []kgo.Opt{
		kgo.SeedBrokers(addr),
		kgo.ClientID(clientName),
		kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(timeout),
		kgo.DialTimeout(timeout),
	}
	if c.TLS != nil {
		options = append(options, kgo.DialTLSConfig(c.TLS))
	}
	hashed := scram.Auth{User: c.Login.User, Pass: c.Login.Password}
	switch c.Login.Mechanism {
	case controller.Plain:
		options = append(options, kgo.SASL(plain.Auth{User: c.Login.User, Pass: c.Login.Password}.AsMechanism()))
	case controller.ScramSHA256:
		options = append(options, kgo.SASL(hashed.AsSha256Mechanism()))
	case controller.ScramSHA512:
		options = append(options, kgo.SASL(hashed.AsSha512Mechanism()))
	}
	return kgo.NewClient(options...)
}

// Cluster is a connection to a cluster.
type Cluster struct {
	connector Connector
	// node is a broker that can be asked for its configs.
	node metadata.NodeID
	// to is the active controller, or the one broker that answered first. That one forwards what is
	// for the controller, so no other address need be reachable, and no change is ever sent twice.
	to kmsg.Requestor
	// Exactly one of these is set.
	controllers *controller.Client
	brokers     *kgo.Client
}

// Client returns the library's typed client, which reaches the cluster over this connection.
func (c *Cluster) Client() *controller.Client { return c.clientOf(c.to) }

// Quorum returns the quorum as the active controller sees it.
func (c *Cluster) Quorum(ctx context.Context) (controller.QuorumStatus, error) {
	if c.controllers != nil {
		return c.controllers.Quorum(ctx)
	}
	status, err := c.Client().Quorum(ctx)
	if err != nil {
		return status, fmt.Errorf("describing the quorum: %w", err)
	}
	return status, nil
}

// Close closes the connections.
func (c *Cluster) Close() {
	if c.brokers != nil {
		c.brokers.Close()
	} else {
		_ = c.controllers.Close() // Closing a client cannot fail.
	}
}

// Connect tries all the addresses at once, so that a silent one holds nothing up, and goes on with the first that answers.
func (c Connector) Connect(ctx context.Context, addrs []string) (*Cluster, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		cluster *Cluster
		err     error
	}
	attempts := make(chan attempt)
	for _, addr := range addrs {
		go func() {
			cluster, err := c.through(ctx, addr, addrs)
			if err != nil {
				err = fmt.Errorf("no controller or broker answers at %s: %w", addr, err)
			}
			attempts <- attempt{cluster, err}
		}()
	}
	var first *Cluster
	var failures []error
	for range addrs {
		switch attempt := <-attempts; {
		case attempt.err != nil:
			failures = append(failures, attempt.err)
		case first == nil:
			first = attempt.cluster
			cancel()
		default:
			attempt.cluster.Close()
		}
	}
	if first == nil {
		return nil, errors.Join(failures...)
	}
	return first, nil
}

// through finds out what listens at addr by asking for the brokers, which a controller refuses with a code of its own.
func (c Connector) through(ctx context.Context, addr string, all []string) (*Cluster, error) {
	client, err := c.kafkaClient(addr)
	if err != nil {
		return nil, err
	}
	seed := client.SeedBrokers()[0]
	resp, err := kmsg.NewPtrDescribeClusterRequest().RequestWith(ctx, seed)
	if err == nil {
		err = errorOf(resp.ErrorCode, resp.ErrorMessage)
	}
	if err == nil {
		return &Cluster{connector: c, node: resp.ControllerID, to: seed, brokers: client}, nil
	}
	client.Close()
	if errors.Is(err, kerr.MismatchedEndpointType) {
		return c.throughControllers(all)
	}
	if errors.Is(err, kerr.SaslAuthenticationFailed) && c.Login.FormerUser != "" {
		c.Login = controller.Login{Mechanism: c.Login.Mechanism, User: c.Login.FormerUser, Password: c.Login.FormerPassword}
		return c.through(ctx, addr, all)
	}
	return nil, causeOf(ctx, err)
}

func (c Connector) throughControllers(addrs []string) (*Cluster, error) {
	client, err := c.controllerClient(addrs)
	if err != nil {
		return nil, err
	}
	return &Cluster{connector: c, to: client, controllers: client}, nil
}

// toBrokers opens another connection, from one through the controllers, for what only brokers know.
func (c *Cluster) toBrokers(ctx context.Context) (*Cluster, error) {
	image, err := c.Brokers(ctx)
	if err != nil {
		return nil, err
	}
	var addrs []string
	for b := range image.Brokers() {
		if !b.Fenced {
			addrs = append(addrs, b.Addr)
		}
	}
	if len(addrs) == 0 {
		return nil, errors.New("no broker is running: see `gokraft brokers list`")
	}
	return c.connector.Connect(ctx, addrs)
}

// WithControllers calls do with a client that is connected to the controllers, even if this connection is to a broker.
func (c *Cluster) WithControllers(ctx context.Context, do func(*controller.Client) error) error {
	if c.controllers != nil {
		return do(c.controllers)
	}
	direct, err := c.toControllers(ctx)
	if err != nil {
		return err
	}
	defer direct.Close()
	return do(direct.controllers)
}

// toControllers opens another connection, from one through a broker, for what only controllers know.
func (c *Cluster) toControllers(ctx context.Context) (*Cluster, error) {
	quorum, err := c.Quorum(ctx)
	if err != nil {
		return nil, err
	}
	var addrs []string
	for _, voter := range quorum.Voters {
		addrs = append(addrs, voter.Addr)
	}
	return c.connector.throughControllers(addrs)
}
