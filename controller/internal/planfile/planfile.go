// Package planfile reads the JSON files of Kafka's reassignment and election tools.
package planfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gokraft/gokraft/controller/internal/textfile"
)

// AnyDirectory leaves the choice of a replica's directory to its broker.
const AnyDirectory = "any"

// maxBytes leaves room for a plan that moves 2M partitions.
const maxBytes = 256 << 20

// Entry is one element of a file's "partitions".
type Entry struct {
	Topic     string
	Partition int32
	Replicas  []int32
	LogDirs   []string
}

// File is a reassignment plan or an election list.
type File struct {
	Entries []Entry
	// PassedOver has the keys that mean nothing here, such as a balancer's own, in order and each once.
	PassedOver []string
}

// reader reads one file.
type reader struct {
	// isPlan is false for an election list. That has no replicas, and no tool adds keys to it.
	isPlan     bool
	passedOver map[string]bool
}

// Read returns every entry or none. The file is a reassignment plan, or else an election list.
func Read(from io.Reader, isPlan bool) (File, error) {
	text, err := textfile.ReadAll(from, maxBytes)
	if err != nil {
		return File{}, err
	}
	text, err = textfile.Decode(text)
	if err != nil || !utf8.Valid(text) { // The JSON decoder would replace invalid bytes without a word.
		return File{}, fmt.Errorf("the file is %w", textfile.ErrNotText)
	}
	if err := checkSyntax(text); err != nil {
		return File{}, err
	}
	r := reader{isPlan: isPlan, passedOver: map[string]bool{}}
	items, err := r.topLevel(text)
	if err != nil {
		return File{}, err
	}
	entries := make([]Entry, len(items))
	places := map[string]int{}
	for i, item := range items {
		name, err := r.entry(item, &entries[i])
		if earlier, twice := places[name]; err == nil && twice {
			err = fmt.Errorf("entry %d is for the same partition: keep one", earlier)
		}
		if err != nil {
			return File{}, fmt.Errorf(`entry %d of "partitions"%s: %w`, i+1, name, err)
		}
		places[name] = i + 1
	}
	return File{entries, slices.Sorted(maps.Keys(r.passedOver))}, nil
}

// topLevel returns the elements of "partitions". A plan may have none, which is what a planner writes if nothing needs to move.
func (r reader) topLevel(text []byte) (items []json.RawMessage, _ error) {
	file, err := r.object(text, "version", "partitions")
	if err != nil {
		return nil, fmt.Errorf("the top level: %w", err)
	}
	if version, given := file["version"]; given && string(version) != "1" {
		return nil, fmt.Errorf(`"version" is %.40s, and only 1 is known`, version)
	}
	switch isList := json.Unmarshal(file["partitions"], &items) == nil && items != nil; {
	case !isList && r.passedOver["topics"]:
		return nil, errors.New("this is a list of topics to move, and not yet a plan: make one with `gokraft reassign plan TOPIC... --brokers IDS --json`")
	case !isList:
		return nil, errors.New(`"partitions" must be a list`)
	case len(items) == 0 && !r.isPlan:
		return nil, errors.New(`"partitions" must have at least one entry`)
	}
	return items, nil
}

func checkSyntax(text []byte) error {
	err := json.Unmarshal(text, new(json.RawMessage))
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return err
	}
	if bytes.Contains(text, []byte("partition reassignment configuration")) || bytes.Contains(text, []byte("partition replica assignment")) {
		return errors.New(`this is all that kafka-reassign-partitions printed: keep only one line of JSON, ` +
			`the one under "Proposed" to make the moves, or the one under "Current" to undo them`)
	}
	before := text[:max(syntax.Offset-1, 0)]
	line := 1 + bytes.Count(before, []byte("\n"))
	column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return fmt.Errorf("line %d, column %d: %w; the file must hold one JSON object and nothing else", line, column, err)
}

// object takes valid JSON, and returns its members under lower-case keys. It refuses a
// repeated key and a misspelt one, which encoding/json would pass over in silence.
func (r reader) object(text []byte, known ...string) (map[string]json.RawMessage, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil, fmt.Errorf("expected an object with the keys %q", known)
	}
	members := map[string]json.RawMessage{}
	for decoder.More() {
		var value json.RawMessage
		written, err := decoder.Token()
		if err = errors.Join(err, decoder.Decode(&value)); err != nil {
			return nil, err
		}
		key := strings.ToLower(fmt.Sprint(written))
		if !slices.Contains(known, key) {
			if err := r.passOver(key, known); err != nil {
				return nil, err
			}
			continue
		}
		if _, twice := members[key]; twice {
			return nil, fmt.Errorf("the key %q is given twice", key)
		}
		members[key] = value
	}
	return members, nil
}

// passOver notes an unknown key, unless it may be a mistake.
func (r reader) passOver(key string, known []string) error {
	switch meant := textfile.Nearest(key, known); {
	case meant != "":
		return fmt.Errorf("the key %q is unknown: did you mean %q?", key, meant)
	case !r.isPlan:
		return fmt.Errorf("the key %.40q is unknown: expected %q", key, known)
	}
	r.passedOver[key] = true
	return nil
}

// entry returns the partition's name for messages, as soon as it is known.
func (r reader) entry(item json.RawMessage, e *Entry) (name string, err error) {
	keys := []string{"topic", "partition"}
	if r.isPlan {
		keys = append(keys, "replicas", "log_dirs")
	}
	members, err := r.object(item, keys...)
	if err != nil {
		return "", err
	}
	if json.Unmarshal(members["topic"], &e.Topic) != nil || e.Topic == "" {
		return "", errors.New(`"topic" must be a name in quotes`)
	}
	var ok bool
	if e.Partition, ok = number(members["partition"]); !ok {
		return fmt.Sprintf(" (%q)", e.Topic), errors.New(`"partition" must be a whole number from 0, without quotes`)
	}
	name = fmt.Sprintf(" (%q, partition %d)", e.Topic, e.Partition)
	if r.isPlan {
		if err = e.parseReplicas(members["replicas"]); err == nil {
			err = e.parseLogDirs(members["log_dirs"])
		}
	}
	return name, err
}

func number(text json.RawMessage) (int32, bool) {
	n, err := strconv.ParseUint(string(text), 10, 31)
	return int32(n), err == nil
}

func (e *Entry) parseReplicas(text json.RawMessage) error {
	var items []json.RawMessage
	if json.Unmarshal(text, &items) != nil || len(items) == 0 {
		return errors.New(`"replicas" must be a list of at least one broker id`)
	}
	seen := map[int32]bool{}
	for _, item := range items {
		id, ok := number(item)
		if !ok {
			return fmt.Errorf(`"replicas" has %.40s: a broker id is a whole number from 0, without quotes`, bytes.Join(bytes.Fields(item), []byte(" ")))
		}
		if seen[id] {
			return fmt.Errorf(`"replicas" has broker %d twice`, id)
		}
		seen[id] = true
		e.Replicas = append(e.Replicas, id)
	}
	return nil
}

func (e *Entry) parseLogDirs(text json.RawMessage) error {
	if text == nil || string(text) == "null" {
		return nil
	}
	if json.Unmarshal(text, &e.LogDirs) != nil || len(e.LogDirs) != len(e.Replicas) {
		return fmt.Errorf(`"log_dirs" must be a list of %d strings, one for each replica`, len(e.Replicas))
	}
	for i, dir := range e.LogDirs {
		// The path is the broker's, so this system's idea of an absolute one does not count.
		absolute := strings.HasPrefix(dir, "/") || strings.HasPrefix(dir, `\\`) || strings.Index(dir, ":") == 1
		if strings.EqualFold(dir, AnyDirectory) {
			e.LogDirs[i] = AnyDirectory
		} else if !absolute {
			return fmt.Errorf(`"log_dirs" has %q: use %q or an absolute path`, dir, AnyDirectory)
		}
	}
	return nil
}
