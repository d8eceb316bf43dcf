package metadata

import (
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Resource is something that has configs.
type Resource struct {
	Type kmsg.ConfigResourceType
	Name string
}

// TopicResource holds the configs of one topic.
func TopicResource(name string) Resource { return Resource{kmsg.ConfigResourceTypeTopic, name} }

// BrokerResource holds the configs of one broker or controller.
func BrokerResource(id NodeID) Resource {
	return Resource{kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(id))}
}

// ClusterResource holds the defaults for all brokers, and through them for all topics.
func ClusterResource() Resource { return Resource{Type: kmsg.ConfigResourceTypeBroker} }

func (r Resource) String() string {
	switch {
	case r == ClusterResource():
		return "the cluster"
	case r.Type == kmsg.ConfigResourceTypeTopic:
		return fmt.Sprintf("topic %q", r.Name)
	case r.Type == kmsg.ConfigResourceTypeBroker:
		return fmt.Sprintf("broker %q", r.Name)
	case r.Type == kmsg.ConfigResourceTypeGroupConfig:
		return fmt.Sprintf("group %q", r.Name)
	case r.Type == kmsg.ConfigResourceTypeClientMetrics:
		return fmt.Sprintf("client metrics %q", r.Name)
	}
	return fmt.Sprintf("%s %q", r.Type, r.Name)
}

func (r Resource) key() string { return string([]byte{byte(r.Type)}) + r.Name }

func resourceOf(key string) Resource { return Resource{kmsg.ConfigResourceType(key[0]), key[1:]} }

// FeatureLevel is how far a feature is turned on. 0 is off.
type FeatureLevel int16

// The features that bear on the controller's decisions.
const (
	// MetadataVersion selects the formats of the records.
	MetadataVersion = "metadata.version"
	// ELRVersion, at level 1, turns eligible leader replicas on.
	ELRVersion = "eligible.leader.replicas.version"
	// KRaftVersion, at level 1, says that the log lists the voters.
	KRaftVersion = "kraft.version"
)
