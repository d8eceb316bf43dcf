package main

import (
	"context"
	"slices"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

type ourStore struct {
	*quorum
	client       *controller.Client
	ownerVersion int64
}

func ourStores(newNode nodeMaker) storeMaker {
	return func(ctx context.Context, dir string) (store, error) {
		q, err := newQuorum(ctx, newNode, dir, false)
		if err != nil {
			return nil, err
		}
		if err := q.start(); err != nil {
			return nil, err
		}
		if err := q.rest(); err != nil {
			return nil, err
		}
		client, err := controller.Dial(q.active.addr)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = client.Close() })
		if err := client.Commit(ctx, controller.Txn{Put: map[string][]byte{ownerKey: nil}}); err != nil {
			return nil, err
		}
		// The writer's own client must not follow the log, so another reads the version.
		reader, err := controller.Dial(q.active.addr)
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		image, err := reader.Latest(ctx)
		if err != nil {
			return nil, err
		}
		owner, _ := image.Value(ownerKey)
		return &ourStore{quorum: q, client: client, ownerVersion: owner.Version}, nil
	}
}

func (s *ourStore) put(key string, value []byte) error {
	return s.client.Commit(s.ctx, controller.Txn{IfVersion: map[string]int64{ownerKey: s.ownerVersion}, Put: map[string][]byte{key: value}})
}

func (s *ourStore) watch(ctx context.Context, onStandby bool, seen func([]byte)) error {
	if onStandby {
		standby, err := s.embedStandby()
		if err != nil {
			return err
		}
		defer standby.Close()
		return watchThrough(ctx, standby.Client(), seen)
	}
	client, err := controller.Dial(s.active.addr)
	if err != nil {
		return err
	}
	defer client.Close()
	return watchThrough(ctx, client, seen)
}

// embedStandby moves a standby into this process. Only a program that embeds a node can watch that node's own image.
func (s *ourStore) embedStandby() (*controller.Node, error) {
	standby := s.nodes[slices.IndexFunc(s.nodes, func(n *node) bool { return n != s.active })]
	if err := standby.process().Stop(s.ctx); err != nil {
		return nil, err
	}
	voters := map[metadata.NodeID]string{}
	for _, n := range s.nodes {
		voters[n.id] = n.addr
	}
	return controller.Open(controller.Config{NodeID: standby.id, ClusterID: clusterID, Dir: standby.dataDir, Voters: voters})
}

func watchThrough(ctx context.Context, client *controller.Client, seen func([]byte)) error {
	for delta, err := range client.Watch(ctx) {
		if err != nil {
			return err
		}
		for change := range delta.Values(watchedKey) {
			seen(change.After.Value.Data)
		}
	}
	return nil
}
