package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/gokraft/gokraft/controller/interop/internal/process"
)

const (
	etcdModule  = "go.etcd.io/etcd/server/v3"
	etcdVersion = "v3.6.17"
)

// etcdStores builds etcd in a module of its own, so that it has its own version of bbolt and not ours.
func etcdStores(ctx context.Context, dir string) (storeMaker, error) {
	module := filepath.Join(dir, "etcd")
	if err := os.Mkdir(module, 0o700); err != nil {
		return nil, err
	}
	for _, args := range [][]string{
		{"mod", "init", "etcd"},
		{"get", "-tool", etcdModule + "@" + etcdVersion},
		{"build", "-o", "etcd", etcdModule},
	} {
		step := exec.CommandContext(ctx, "go", args...)
		step.Dir = module
		step.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := step.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("building etcd: %w\n%s", err, output)
		}
	}
	return func(ctx context.Context, dir string) (store, error) {
		s := &etcdStore{ctx: ctx}
		if err := s.start(filepath.Join(module, "etcd"), dir); err != nil {
			return nil, err
		}
		return s, s.findLeader()
	}, nil
}

type etcdStore struct {
	ctx     context.Context
	members []*process.Process
	urls    []string

	leader, standby string
	client          *etcd.Client
	ownerRevision   int64
}

func (s *etcdStore) processes() []*process.Process { return s.members }

func (s *etcdStore) start(program, dir string) error {
	var peers, cluster []string
	for i := range 3 {
		client, clientErr := process.FreeAddr(s.ctx)
		peer, peerErr := process.FreeAddr(s.ctx)
		if err := errors.Join(clientErr, peerErr, os.MkdirAll(dir, 0o700)); err != nil {
			return err
		}
		s.urls = append(s.urls, "http://"+client)
		peers = append(peers, "http://"+peer)
		cluster = append(cluster, fmt.Sprint(i, "=", peers[i]))
	}
	for i, url := range s.urls {
		name := fmt.Sprint(i)
		member, err := process.Start(exec.CommandContext(s.ctx, program,
			"--name", name, "--data-dir", filepath.Join(dir, name), "--log-level", "warn",
			"--listen-client-urls", url, "--advertise-client-urls", url,
			"--listen-peer-urls", peers[i], "--initial-advertise-peer-urls", peers[i],
			"--initial-cluster", strings.Join(cluster, ",")), filepath.Join(dir, name+".output"))
		if err != nil {
			return err
		}
		s.members = append(s.members, member)
	}
	return nil
}

// dialEtcd returns a client that lasts as long as ctx.
func dialEtcd(ctx context.Context, url string) (*etcd.Client, error) {
	client, err := etcd.New(etcd.Config{Endpoints: []string{url}, Logger: zap.NewNop()})
	if err == nil {
		context.AfterFunc(ctx, func() { _ = client.Close() })
	}
	return client, err
}

// findLeader writes the owner's key through each member, which takes until there is a leader.
func (s *etcdStore) findLeader() error {
	ctx, cancel := context.WithTimeout(s.ctx, waitLimit)
	defer cancel()
	for _, url := range s.urls {
		client, err := dialEtcd(s.ctx, url)
		if err != nil {
			return err
		}
		written, err := client.Put(ctx, ownerKey, "")
		if err != nil {
			return err
		}
		s.ownerRevision = written.Header.Revision
		status, err := client.Status(ctx, url)
		switch {
		case err != nil:
			return err
		case status.Leader == status.Header.MemberId:
			s.leader = url
			s.client = client
		default:
			s.standby = url
		}
	}
	if s.client == nil {
		return errors.New("no member of etcd says that it leads")
	}
	return nil
}

func (s *etcdStore) put(key string, value []byte) error {
	outcome, err := s.client.Txn(s.ctx).
		If(etcd.Compare(etcd.ModRevision(ownerKey), "=", s.ownerRevision)).
		Then(etcd.OpPut(key, string(value))).Commit()
	if err == nil && !outcome.Succeeded {
		err = errors.New("the condition has failed")
	}
	return err
}

func (s *etcdStore) watch(ctx context.Context, onStandby bool, seen func([]byte)) error {
	url := s.leader
	if onStandby {
		url = s.standby
	}
	client, err := dialEtcd(ctx, url)
	if err != nil {
		return err
	}
	// The first write may come before the watch, so that begins in the past.
	for changes := range client.Watch(ctx, watchedKey, etcd.WithRev(s.ownerRevision)) {
		if err := changes.Err(); err != nil {
			return err
		}
		for _, event := range changes.Events {
			seen(event.Kv.Value)
		}
	}
	return context.Cause(ctx)
}
