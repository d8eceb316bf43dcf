package raftlog

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gokraft/gokraft/raftlog/internal/disk"
)

// Replay gives an empty state machine what a stopped node has stored, and changes nothing. The
// last entries may never have been committed: a node does not store how far that is.
func Replay(dir string, state StateMachine) error {
	directory := disk.Directory(dir)
	id, _, err := directory.ReadMeta()
	if err != nil {
		return err
	}
	unlock, err := directory.Lock()
	if err != nil {
		return err
	}
	return errors.Join(replay(directory, id, state), unlock())
}

// Retire is for a stopped node whose state goes on elsewhere. From then on [Open] and [Refound] refuse its Dir, and [Replay] still reads it.
func Retire(dir string) error {
	directory := disk.Directory(dir)
	if _, _, err := directory.ReadMeta(); err != nil {
		return err
	}
	unlock, err := directory.Lock()
	if err != nil {
		return err
	}
	return errors.Join(directory.Retire(), unlock())
}

// LockDir takes the lock that a node holds on its Dir, for a directory with other data. It keeps out
// gokraft's and Kafka's nodes, in this process or another, and fails at once if one is there.
func LockDir(dir string) (unlock func() error, err error) {
	return disk.Directory(dir).LockAgainst("broker or controller")
}

func replay(directory disk.Directory, id disk.ID, state StateMachine) error {
	return directory.Replay(id, state.Restore, func(stored *raft.Log) error {
		if entry, hasData := entryOf(stored); hasData {
			return state.Apply(entry)
		}
		return nil
	})
}

// Found prepares an empty Dir as the only voter of a new quorum, whose state machines begin by
// restoring what state writes. The node's next [Open] starts it, and other nodes can then be added.
func Found(config Config, state func(io.Writer) error) error {
	config, err := config.offline()
	if err != nil {
		return err
	}
	contents, err := soleVoter(config, state)
	if err != nil {
		return err
	}
	return disk.Directory(config.Dir).Create(contents)
}

// Refound is for the loss of a majority. It replays a stopped node's Dir into state, and calls
// rewrite, which may refuse. Then it keeps a copy of the files in a folder within Dir, whose path it
// returns, and does as [Found] with what rewrite gave. The old quorum's other nodes can never join the new one.
func Refound(config Config, state StateMachine, rewrite func() (func(io.Writer) error, error)) (kept string, err error) {
	config, err = config.offline()
	if err != nil {
		return "", err
	}
	directory := disk.Directory(config.Dir)
	id, err := directory.IDFor(config.owner())
	if err != nil {
		return "", err
	}
	unlock, err := directory.Lock()
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	if err := replay(directory, id, state); err != nil {
		return "", err
	}
	rewritten, err := rewrite()
	if err != nil {
		return "", err
	}
	contents, err := soleVoter(config, rewritten)
	if err != nil {
		return "", err
	}
	return directory.Replace(contents)
}

// offline is withDefaults for the calls that work on a directory.
func (c Config) offline() (Config, error) {
	c, err := c.withDefaults()
	if err == nil && c.Dir == "" {
		err = errors.New("it has Memory, and this needs a Dir")
	}
	if err != nil {
		return c, fmt.Errorf("invalid configuration: %w", err)
	}
	return c, nil
}

// soleVoter returns what the only voter of a new quorum stores.
func soleVoter(config Config, state func(io.Writer) error) (disk.Contents, error) {
	id := disk.NewID()
	founded := founding{ID: rand.Text(), Time: time.Now().UTC(), Recovered: true, Voters: []token{tokenOf(config.NodeID, DirectoryID(id))}}
	if addr := config.advertised(); addr != "" {
		founded.Addrs = map[NodeID]string{config.NodeID: addr}
	}
	encoded, err := json.Marshal(founded)
	// Every node that joins writes entry 1, the founding, for itself. The snapshot is of entry 2, so
	// that such a node does not take it for something that it has already.
	header := disk.SnapshotHeader{Index: 2, Term: 1, Configuration: founded.configuration(), ConfigurationIndex: 1}
	return disk.Contents{Owner: config.owner(), ID: id, Founding: encoded, Snapshot: header, State: state}, err
}
