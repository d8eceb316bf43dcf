package controllertest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gokraft/gokraft/controller/controllertest/internal/layout"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

// firstBrokers returns the ids that the cluster starts with, in order.
func (c *Cluster) firstBrokers() (ids []metadata.NodeID) {
	if c.layout != nil {
		return slices.Sorted(maps.Keys(c.layout.Racks))
	}
	for i := range c.options.Brokers {
		ids = append(ids, metadata.NodeID(i+1))
	}
	return ids
}

// adoptLayout reads Options.Layout. It raises the first controller's id by 1000 until no broker has one of the
// 1000 ids from there on.
func (c *Cluster) adoptLayout() error {
	level, err := configs.ParseRelease(c.options.ReleaseVersion)
	if err != nil {
		return fmt.Errorf("ReleaseVersion: %w", err)
	}
	c.layout = layout.Of(c.options.Layout, level)
	ids := c.firstBrokers()
	if len(ids) == 0 {
		return errors.New("the Layout has no broker: take a later snapshot, and not the bootstrap.checkpoint of a directory")
	}
	const thousand = 1000
	for slices.ContainsFunc(ids, func(id metadata.NodeID) bool {
		return id >= c.firstController && id-c.firstController < thousand
	}) {
		c.firstController += thousand
	}
	return nil
}

func (c *Cluster) rackOf(id metadata.NodeID) string {
	switch racks := c.options.Racks; {
	case c.layout != nil:
		return c.layout.Racks[id]
	case len(racks) > 0:
		return racks[int(id-1)%len(racks)]
	}
	return ""
}

func (c *Cluster) buildLayout() error {
	ctx, cancel := context.WithTimeout(c.running, c.options.WaitTimeout)
	defer cancel()
	if err := c.layout.Build(ctx, c.admin); err != nil {
		return fmt.Errorf("rebuilding the Layout: %w", err)
	}
	for _, omission := range c.Omissions() {
		if c.t != nil {
			c.t.Log("unlike in the Layout,", omission)
		}
	}
	return c.settle()
}

// Omissions says in which ways the cluster started differently from [Options.Layout]. A test has them in its log.
// Their wording may change between releases.
func (c *Cluster) Omissions() []string {
	if c.layout == nil {
		return nil
	}
	return c.layout.Omissions()
}
