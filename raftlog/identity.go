package raftlog

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/raft"
)

// DirectoryID is drawn at random when a directory is first opened.
type DirectoryID [16]byte

func newDirectoryID() (id DirectoryID) {
	_, _ = rand.Read(id[:]) // it never fails
	return id
}

func (id DirectoryID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

func parseDirectoryID(text string) (DirectoryID, bool) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != len(DirectoryID{}) {
		return DirectoryID{}, false
	}
	return DirectoryID(raw), true
}

// token is "node id/directory id", and is what makes a voter. Raft knows a node by it
// alone. So a host and port may change freely, while a node whose disk was
// emptied is a stranger: it cannot vote a second time, or vouch for entries that it has lost.
type token string

func tokenOf(node NodeID, directory DirectoryID) token {
	return token(fmt.Sprintf("%d/%s", node, directory))
}

func (t token) node() NodeID {
	text, _, _ := strings.Cut(string(t), "/")
	id, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return NoNode
	}
	return NodeID(id)
}

func (t token) directory() DirectoryID {
	_, text, _ := strings.Cut(string(t), "/")
	id, _ := parseDirectoryID(text)
	return id
}

// server stores a host:port behind the token, for the nodes whose configuration has none. Raft only ever dials it.
func (t token) server(suffrage raft.ServerSuffrage, addr string) raft.Server {
	return raft.Server{Suffrage: suffrage, ID: raft.ServerID(t), Address: raft.ServerAddress(string(t) + "@" + addr)}
}

func splitAddress(address raft.ServerAddress) (_ token, stored string) {
	member, stored, _ := strings.Cut(string(address), "@")
	return token(member), stored
}
