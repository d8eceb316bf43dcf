// Package layout rebuilds another cluster's brokers, topics and configs through the ordinary API.
package layout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/decide/handoffs"
	"github.com/gokraft/gokraft/metadata"
)

// Layout is the part of an image that can be rebuilt.
type Layout struct {
	// Racks has every broker.
	Racks map[metadata.NodeID]string
	ELR   bool

	configs map[metadata.Resource]map[string]string
	topics  []topic
	omitted omissions
}

type topic struct {
	name string
	// replicas and leaders are by partition.
	replicas []metadata.Nodes
	leaders  []metadata.NodeID
}

// Of returns the layout of an image, for a cluster that is founded at a level of metadata.version.
func Of(image *metadata.Image, level metadata.FeatureLevel) *Layout {
	l := &Layout{
		Racks: map[metadata.NodeID]string{}, ELR: image.Feature(metadata.ELRVersion) > 0,
		configs: map[metadata.Resource]map[string]string{},
	}
	l.takeFeatures(image, level)
	l.takeBrokers(image)
	for t := range image.Topics() {
		l.takeTopic(t)
	}
	for resource := range image.ConfiguredResources() {
		if resource != handoffs.Resource() {
			l.takeConfigs(resource, image.Configs(resource))
		}
	}
	l.omitSecurity(image)
	return l
}

// Omissions says what is not rebuilt, in a sentence for each kind.
func (l *Layout) Omissions() []string {
	return append([]string{"topics are empty, and their ids, all epochs and all addresses are new"}, l.omitted.sentences()...)
}

func (l *Layout) takeFeatures(image *metadata.Image, level metadata.FeatureLevel) {
	here := configs.NewClusterLevels(level)
	if !l.ELR {
		delete(here, metadata.ELRVersion)
	}
	there := maps.Collect(image.Features())
	for name := range here {
		there[name] = image.Feature(name)
	}
	for _, name := range slices.Sorted(maps.Keys(there)) {
		if there[name] != here[name] {
			l.omitted.add("features have a new cluster's levels", fmt.Sprintf("%s is %d, not %d", name, here[name], there[name]))
		}
	}
}

func (l *Layout) takeBrokers(image *metadata.Image) {
	for b := range image.Brokers() {
		l.Racks[b.ID] = b.Rack
		if !b.Active() {
			l.omitted.add("brokers that were fenced or shutting down are running", fmt.Sprint(b.ID))
		}
		if b.Directories.Len() > 1 || b.Cordoned.Value.Len() > 0 {
			l.omitted.add("log directories, and their cordons, are not kept for brokers", fmt.Sprint(b.ID))
		}
	}
}

func (l *Layout) takeTopic(from metadata.Topic) {
	t := topic{name: from.Name()}
	partitions := slices.Collect(from.Partitions())
	if len(partitions) == 0 || slices.ContainsFunc(partitions, func(p metadata.Partition) bool { return p.Replicas.Len() == 0 }) {
		l.omitted.add("topics without partitions, or with one that has no replica, are left out", t.name)
		return
	}
	for _, p := range partitions {
		replicas := cmp.Or(p.Replicas.Minus(p.Adding), p.Replicas)
		for id := range replicas.All() {
			if _, known := l.Racks[id]; !known {
				l.Racks[id] = ""
				l.omitted.add("replicas that were on no registered broker have a running one, without a rack", fmt.Sprint(id))
			}
		}
		leader := p.Leader
		if !replicas.Contains(leader) {
			leader = replicas.At(0)
			l.omitted.add("the first replica leads partitions that were offline, or led by a replica being added", p.Name())
		}
		if p.Reassigning() {
			l.omitted.add("moves in progress are taken back", p.Name())
		}
		if replicas.Minus(p.ISR).Len() > 0 {
			l.omitted.add("shrunken ISRs are whole again, with no ELR", p.Name())
		}
		t.replicas, t.leaders = append(t.replicas, replicas), append(t.leaders, leader)
	}
	l.topics = append(l.topics, t)
}

func (l *Layout) takeConfigs(resource metadata.Resource, values map[string]string) {
	kept := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if why := l.obstacle(resource, name, values[name]); why != "" {
			l.omitted.add(why, fmt.Sprintf("%q of %v", name, resource))
		} else {
			kept[name] = values[name]
		}
	}
	if len(kept) > 0 {
		l.configs[resource] = kept
	}
}

// obstacle says why a config is left out, if it is.
func (l *Layout) obstacle(resource metadata.Resource, name, value string) string {
	definition, known := configs.Lookup(resource.Type, name)
	isTopic := resource.Type == kmsg.ConfigResourceTypeTopic
	switch {
	case definition.Kind.Type == kmsg.ConfigTypePassword:
		return "secrets are left out"
	case !isTopic && resource.Type != kmsg.ConfigResourceTypeBroker:
		return "configs of groups and of client metrics are left out"
	case !known || definition.Kind.Check(value) != nil || (isTopic && configs.CheckTopic(map[string]string{name: value}) != nil):
		return "configs that gokraft does not have are left out"
	case !isTopic && resource != metadata.ClusterResource() && !l.isBroker(resource):
		return "configs of controllers and of unregistered brokers are left out"
	}
	return ""
}

func (l *Layout) isBroker(resource metadata.Resource) bool {
	for id := range l.Racks {
		if resource == metadata.BrokerResource(id) {
			return true
		}
	}
	return false
}

func (l *Layout) omitSecurity(image *metadata.Image) {
	counts := map[string]int{}
	for record := range image.Records() {
		switch record.(type) {
		case *metadata.AccessControlEntryRecord:
			counts["ACLs"]++
		case *metadata.ClientQuotaRecord:
			counts["quotas"]++
		case *metadata.UserScramCredentialRecord:
			counts["SCRAM credentials"]++
		case *metadata.DelegationTokenRecord:
			counts["delegation tokens"]++
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		l.omitted.add("clients are neither identified nor limited, so these are left out",
			fmt.Sprintf("%s (%d)", kind, counts[kind]))
	}
}
