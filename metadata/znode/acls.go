package znode

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// aclNode has a directory for each type of resource, and in it a node for each name.
func aclNode(image *metadata.Image, pattern kmsg.ACLResourcePatternType) node {
	return lazily(func() folder {
		type resource struct{ kind, name string }
		entries := map[resource][]object{}
		for _, acl := range image.ACLs() {
			if acl.Pattern == pattern {
				on := resource{pascalCase(acl.ResourceType.String()), escape(acl.ResourceName)}
				entries[on] = append(entries[on], object{
					"principal": acl.Principal, "host": acl.Host,
					"operation": pascalCase(acl.Operation.String()), "permissionType": pascalCase(acl.Permission.String()),
				})
			}
		}
		kinds := folder{}
		for on, acls := range entries {
			kinds.under(on.kind)[on.name] = jsonNode(object{"version": 1, "acls": acls})
		}
		return kinds
	})
}

// pascalCase turns the protocol's DESCRIBE_CONFIGS into ZooKeeper's DescribeConfigs.
func pascalCase(name string) (result string) {
	for word := range strings.SplitSeq(name, "_") {
		result += word[:1] + strings.ToLower(word[1:])
	}
	return result
}
