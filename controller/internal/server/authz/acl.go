package authz

import (
	"iter"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

const (
	wildcard = "*"
	// maxPatternBytes is the longest string that a record can hold.
	maxPatternBytes = 32767
	// ClusterName is the one name that the cluster has as a resource.
	ClusterName = "kafka-cluster"
)

// covering yields the ACLs whose pattern takes in a resource. It looks up each prefix of the
// name: a scan of the sorted patterns is easily misled by one that lies between two that match.
func covering(image *metadata.Image, resourceType kmsg.ACLResourceType, name string) iter.Seq[metadata.ACL] {
	return func(yield func(metadata.ACL) bool) {
		for length := range min(len(name), maxPatternBytes) + 1 {
			pattern := name[:length]
			switch pattern {
			case "": // no ACL has an empty name, so this round is the wildcard's
				pattern = wildcard
			case wildcard:
				continue
			}
			for _, entry := range image.ACLsOn(resourceType, pattern) {
				if covers(entry, name) && !yield(entry) {
					return
				}
			}
		}
	}
}

func covers(entry metadata.ACL, name string) bool {
	if entry.Pattern == kmsg.ACLResourcePatternTypePrefixed {
		return strings.HasPrefix(name, entry.ResourceName)
	}
	return entry.ResourceName == name || entry.ResourceName == wildcard
}

// applies reports whether an ACL speaks of this caller and operation.
func applies(entry metadata.ACL, caller Caller, operation kmsg.ACLOperation) bool {
	return (samePrincipal(entry.Principal, caller.Principal) || entry.Principal == "User:*") &&
		coversHost(entry.Host, caller.Host) &&
		(entry.Operation == operation || entry.Operation == kmsg.ACLOperationAll ||
			(entry.Permission == kmsg.ACLPermissionTypeAllow && implies(entry.Operation, operation)))
}

// implies lets whoever may use or change a thing also look at it.
func implies(granted, asked kmsg.ACLOperation) bool {
	switch granted {
	case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
		return asked == kmsg.ACLOperationDescribe
	case kmsg.ACLOperationAlterConfigs:
		return asked == kmsg.ACLOperationDescribeConfigs
	default:
		return false
	}
}

// The highest codes that Kafka 4.4 knows. In all four enumerations 0 is UNKNOWN and 1 is ANY.
const (
	lastResourceType = 7
	lastOperation    = 15
	matchAny         = 1
)

// Filter selects ACLs. A nil or ANY field selects all.
type Filter kmsg.DeleteACLsRequestFilter

// Check refuses a filter with a code that Kafka does not know.
func (f Filter) Check() error {
	if f.ResourceType < matchAny || f.ResourceType > lastResourceType ||
		f.ResourcePatternType < matchAny || f.ResourcePatternType > kmsg.ACLResourcePatternTypePrefixed ||
		f.Operation < matchAny || f.Operation > lastOperation ||
		f.PermissionType < matchAny || f.PermissionType > kmsg.ACLPermissionTypeAllow {
		return protocol.Errorf(kerr.InvalidRequest, "the resource type, pattern type, operation or permission is unknown")
	}
	return nil
}

// Matches compares exactly: here "*" and ALL are no wildcards.
func (f Filter) Matches(entry metadata.ACL) bool {
	pattern := code(f.ResourcePatternType, entry.Pattern) && text(f.ResourceName, entry.ResourceName)
	if f.ResourcePatternType == kmsg.ACLResourcePatternTypeMatch {
		pattern = f.ResourceName == nil || covers(entry, *f.ResourceName)
	}
	return pattern && code(f.ResourceType, entry.ResourceType) && text(f.Principal, entry.Principal) &&
		text(f.Host, entry.Host) && code(f.Operation, entry.Operation) && code(f.PermissionType, entry.Permission)
}

func code[T ~int8](wanted, value T) bool { return wanted == matchAny || wanted == value }

func text(wanted *string, value string) bool { return wanted == nil || *wanted == value }

// CheckACL reports why an ACL cannot be stored.
func CheckACL(entry metadata.ACL) error {
	filter := Filter{ResourceType: entry.ResourceType, ResourcePatternType: entry.Pattern, Operation: entry.Operation, PermissionType: entry.Permission}
	_, encodingErr := metadata.AppendRecord(nil, &metadata.AccessControlEntryRecord{ACL: entry})
	switch err := filter.Check(); {
	case err != nil:
		return err
	case entry.ResourceType == matchAny || entry.Operation == matchAny || entry.Permission == matchAny ||
		entry.Pattern < kmsg.ACLResourcePatternTypeLiteral:
		return protocol.Errorf(kerr.InvalidRequest, "ANY and MATCH belong in filters: an ACL names one resource type, pattern type, operation and permission")
	case encodingErr != nil:
		return protocol.Errorf(kerr.InvalidRequest, "%v", encodingErr)
	case entry.ResourceName == "" || entry.Host == "":
		return protocol.Errorf(kerr.InvalidRequest, "an ACL needs a resource name and a host: use * for all")
	case !strings.Contains(entry.Principal, ":"):
		return protocol.Errorf(kerr.InvalidRequest, "the principal %q has no type: write it like User:alice", entry.Principal)
	case entry.ResourceType == kmsg.ACLResourceTypeCluster && entry.ResourceName != ClusterName:
		return protocol.Errorf(kerr.InvalidRequest, "the cluster's resource name is %s, not %q", ClusterName, entry.ResourceName)
	}
	return nil
}
