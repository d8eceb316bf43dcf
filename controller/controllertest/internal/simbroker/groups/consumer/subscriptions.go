package consumer

import (
	"fmt"
	"hash/fnv"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/gokraft/gokraft/metadata"
)

// patternInterval is the least time between two searches for the topics that a group's patterns match.
const patternInterval = 10 * time.Second

// resolution is the topics that a regular expression matched in one image.
type resolution struct {
	topics []string
	offset metadata.Offset
	at     time.Time
}

// subscribed returns those of a member's topics that exist, in the order of their names.
func (g *Group) subscribed(image *metadata.Image, m Member) []metadata.Topic {
	return existing(image, slices.Concat(m.topics, g.patterns[m.pattern].topics))
}

func existing(image *metadata.Image, names []string) (topics []metadata.Topic) {
	for _, name := range sortedSet(names) {
		if topic, exists := image.Topic(name); exists {
			topics = append(topics, topic)
		}
	}
	return topics
}

// Topics returns the names that any member subscribes to, in order.
func (g *Group) Topics() []string {
	var names []string
	for _, m := range g.members {
		names = append(names, m.topics...)
	}
	for _, found := range g.patterns {
		names = append(names, found.topics...)
	}
	return sortedSet(names)
}

// hashTopics returns 0 if no subscribed topic exists.
func (g *Group) hashTopics(image *metadata.Image) int64 {
	topics := existing(image, g.Topics())
	if len(topics) == 0 {
		return 0
	}
	hash := fnv.New64a()
	for _, topic := range topics {
		fmt.Fprintln(hash, topic.ID(), topic.PartitionCount())
	}
	return int64(hash.Sum64())
}

// topicsChanged reports whether a subscribed topic has been created, enlarged or deleted since the epoch rose.
func (g *Group) topicsChanged(image *metadata.Image) bool {
	if g.hashed == image {
		return false
	}
	g.hashed = image
	return g.hashTopics(image) != g.topicsHash
}

func (g *Group) raiseEpoch(image *metadata.Image) {
	g.epoch++
	g.topicsHash = g.hashTopics(image)
	g.hashed = image
	g.writeEpochs()
}

// resolvePatterns looks for the topics that the members' regular expressions match. Kafka does that in the
// background, so a member hears of the result no sooner than in the answer to its next heartbeat.
func (g *Group) resolvePatterns(around Surroundings, from Sender) {
	if g.searched == around.Image && len(g.patterns) == len(g.patternUsers) {
		return
	}
	for _, found := range g.patterns {
		if around.Now.Sub(found.at) <= patternInterval {
			return
		}
	}
	g.searched = around.Image
	changed := false
	for _, pattern := range slices.Sorted(maps.Keys(g.patternUsers)) {
		topics := slices.DeleteFunc(matching(around.Image, pattern), func(topic string) bool { return !from.MayDescribe(topic) })
		before, resolved := g.patterns[pattern]
		same := slices.Equal(topics, before.topics)
		changed = changed || !same
		if !resolved || !same {
			g.patterns[pattern] = resolution{topics, around.Image.NextOffset(), around.Now}
			g.writePattern(pattern)
		}
	}
	if changed {
		g.raiseEpoch(around.Image)
	}
}

// matching returns the topics whose whole name a pattern matches.
func matching(image *metadata.Image, pattern string) (names []string) {
	compiled := regexp.MustCompile(pattern) // Heartbeat has compiled it before.
	compiled.Longest()
	for topic := range image.Topics() {
		if compiled.FindString(topic.Name()) == topic.Name() {
			names = append(names, topic.Name())
		}
	}
	return names
}

func (g *Group) forgetUnusedPatterns() {
	for pattern := range g.patterns {
		if g.patternUsers[pattern] == 0 {
			delete(g.patterns, pattern)
			g.write(g.key(patternRecord, pattern), nil)
		}
	}
}
