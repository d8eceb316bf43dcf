package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller/groups"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/metadata/znode"
)

func zkCommand() *cobra.Command {
	return parent("zk", "Browse the cluster as the tree that Kafka kept in ZooKeeper",
		zkListCommand(),
		connected(&cobra.Command{Use: "get PATH", Short: "Print the data of a node", Args: takes(1, 1)}, getZnode),
	)
}

func zkListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls [PATH]", Short: "List the children of a node", Args: takes(0, 1)}
	recursive := cmd.Flags().BoolP("recursive", "R", false, "list the whole path of everything beneath it")
	return connected(cmd, func(ctx context.Context, s session) error {
		tree, err := openTree(ctx, s, *recursive)
		if err != nil {
			return err
		}
		top := tree.asked
		names := []string{}
		err = fs.WalkDir(tree.FS, top, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || name == top:
				return err
			case *recursive:
				names = append(names, "/"+name)
			default:
				names = append(names, entry.Name())
				if entry.IsDir() {
					return fs.SkipDir
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		return errors.Join(tree.incomplete, s.print(names, func(page output.Page) {
			for _, name := range names {
				page.Line("%s", name)
			}
		}))
	})
}

func getZnode(ctx context.Context, s session) error {
	tree, err := openTree(ctx, s, false)
	if err != nil {
		return err
	}
	data, err := fs.ReadFile(tree.FS, tree.asked)
	if err != nil {
		return err
	}
	switch {
	case len(data) == 0:
		return s.print(nil, func(output.Page) {})
	case !json.Valid(data):
		return s.print(string(data), func(page output.Page) { page.Line("%s", data) })
	case s.asJSON:
		return output.JSON(s.stdout, json.RawMessage(data))
	}
	return output.JSONLine(s.stdout, json.RawMessage(data))
}

// openedTree is the tree, and the name in it of the node that was asked for, which exists.
type openedTree struct {
	fs.FS
	asked string
	// incomplete says why some groups are missing beneath that node.
	incomplete error
}

// openTree asks the brokers for their groups only if those will be shown.
func openTree(ctx context.Context, s session, recursive bool) (tree openedTree, _ error) {
	asked := path.Clean("/" + strings.Join(s.args, ""))
	tree.asked = path.Clean("." + asked)
	quorum, err := s.Quorum(ctx)
	if err != nil {
		return tree, err
	}
	image, err := s.WholeImage(ctx)
	if err != nil {
		return tree, err
	}
	cluster := znode.Cluster{ID: quorum.ClusterID, Controller: metadata.Some(quorum.Active), Groups: []znode.Group{}}
	if strings.HasPrefix(asked+"/", "/consumers/") || (asked == "/" && recursive) {
		found, err := consumerGroups(ctx, s)
		cluster.Groups = append(cluster.Groups, found...)
		if err != nil {
			tree.incomplete = errors.Join(errors.New("groups may be missing from /consumers"), err)
		}
	}
	tree.FS = znode.FS(image, cluster)
	if _, err := fs.Stat(tree.FS, tree.asked); err != nil {
		return tree, errors.Join(fmt.Errorf("there is no node %q: see `gokraft zk ls`", asked), tree.incomplete)
	}
	// A group that is there at all is whole.
	if strings.HasPrefix(asked, "/consumers/") {
		tree.incomplete = nil
	}
	return tree, nil
}

// consumerGroups returns the groups that could be read, even with an error.
func consumerGroups(ctx context.Context, s session) (shown []znode.Group, _ error) {
	found, failures := readGroups(ctx, s.Cluster, nil, false)
	failure := errors.Join(failures...)
	if errors.Is(failure, admin.ErrNoGroups) {
		return nil, nil
	}
	// A share group's partition has no one owner, and no one offset.
	committed, err := s.Committed(ctx, slices.DeleteFunc(slices.Clone(found), func(g groups.Group) bool { return g.Type == groups.Share }))
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	for _, group := range found {
		consumers := znode.Group{ID: group.ID, Offsets: committed[group.ID]}
		for _, m := range group.Members {
			member := znode.Member{ID: m.ID}
			if group.Type != groups.Share {
				member.Assignment = m.Assignment
			}
			if m.Metadata != nil {
				member.Topics = m.Metadata.Topics
			}
			consumers.Members = append(consumers.Members, member)
		}
		shown = append(shown, consumers)
	}
	return shown, failure
}
