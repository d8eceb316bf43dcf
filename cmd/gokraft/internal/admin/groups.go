package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/groups"
)

// ErrNoGroups means that the brokers do not coordinate groups at all.
var ErrNoGroups = errors.New("these brokers keep no groups: their service does not answer DescribeGroups")

// Groups describes the named groups, or all. Unlike the rest it reaches every broker that coordinates one.
func (c *Cluster) Groups(ctx context.Context, ids ...string) (described []groups.Group, err error) {
	err = c.withCoordinators(ctx, func(brokers kmsg.Requestor) error {
		described, err = groups.Describe(ctx, brokers, ids...)
		return err
	})
	return described, err
}

// withCoordinators gives use a client that sends each group's requests to its coordinator.
func (c *Cluster) withCoordinators(ctx context.Context, use func(brokers kmsg.Requestor) error) error {
	if c.brokers == nil {
		other, err := c.throughBrokers(ctx)
		if err != nil {
			return errors.Join(errors.New("groups are kept by the brokers, and none could be asked"), err)
		}
		defer other.Close()
		if c = other; c.brokers == nil {
			return errors.New("a broker has registered the address of a controller: see `gokraft brokers list`")
		}
	}
	coordinates, err := c.answers(ctx, kmsg.DescribeGroups)
	if err != nil {
		return err
	}
	if !coordinates {
		return ErrNoGroups
	}
	if err := use(c.brokers); err != nil {
		return fmt.Errorf("asking the brokers about groups: %w", causeOf(ctx, err))
	}
	return nil
}
