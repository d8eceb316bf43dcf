package kafkadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/magiconair/properties"

	"github.com/gokraft/gokraft/controller/internal/textfile"
	"github.com/gokraft/gokraft/metadata"
)

// identity is what meta.properties says. Kafka's directories and ours have the same keys for it.
type identity struct {
	cluster string
	node    metadata.NodeID
	// directory is zero in the files of Kafka's older releases.
	directory metadata.DirectoryID
	// retired is set in a directory of ours that has been exported.
	retired bool
}

func readIdentity(home string) (identity, error) {
	path := filepath.Join(home, metaFile)
	text, err := readText(path)
	if err != nil {
		return identity{}, err
	}
	meta, err := (&properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}).LoadBytes(text)
	if err != nil {
		return identity{}, damaged(path, errors.New("it is not a file of properties"))
	}
	value := func(key string) string { return strings.TrimSpace(meta.GetString(key, "")) }
	node, err := strconv.ParseUint(value("node.id"), 10, 31)
	if err != nil || value("cluster.id") == "" {
		return identity{}, damaged(path, errors.New("it lacks a valid node.id or cluster.id"))
	}
	var directory metadata.UUID
	if id := value("directory.id"); id != "" {
		if directory, err = metadata.ParseUUID(id); err != nil {
			return identity{}, damaged(path, err)
		}
	}
	return identity{value("cluster.id"), metadata.NodeID(node), metadata.DirectoryID(directory), value("gokraft.retired.format.version") != ""}, nil
}

func (id identity) text() []byte {
	return fmt.Appendf(nil, "version=1\ncluster.id=%s\nnode.id=%d\ndirectory.id=%s\n", id.cluster, id.node, id.directory)
}

// quorumState is Kafka's record of the last election that a node knows of. Its epoch may be later than any in the log.
type quorumState struct {
	Epoch metadata.QuorumEpoch `json:"leaderEpoch"`
	// Voters is there only in a static quorum. A dynamic one has its voters in the log.
	Voters []struct {
		ID metadata.NodeID `json:"voterId"`
	} `json:"currentVoters"`
}

func (d *directory) readQuorumState() (quorum quorumState, _ error) {
	path := filepath.Join(d.path, quorumStateFile)
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return quorum, nil
	}
	if err != nil {
		return quorum, err
	}
	if err := json.Unmarshal(text, &quorum); err != nil {
		return quorum, damaged(path, err)
	}
	return quorum, nil
}

// quorumStateAt returns the file of a node in a dynamic quorum that knows of an epoch, but of no leader or vote in it.
func quorumStateAt(epoch metadata.QuorumEpoch) []byte {
	return fmt.Appendf(nil, `{"leaderId":-1,"leaderEpoch":%d,"votedId":-1,"votedDirectoryId":%q,"data_version":1}`, epoch, metadata.UUID{})
}

func readText(path string) ([]byte, error) {
	raw, err := textfile.ReadFile(path)
	if err != nil {
		return nil, unreadable(err)
	}
	text, err := textfile.Decode(raw)
	if err != nil {
		return nil, damaged(path, fmt.Errorf("it is %w", err))
	}
	return text, nil
}
