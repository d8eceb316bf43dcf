package authz_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

func TestADenialHoldsForAWholeRangeOfHosts(t *testing.T) {
	for pattern, hosts := range map[string]struct{ inside, outside []string }{
		"192.0.2.0/24":       {[]string{"192.0.2.0", "192.0.2.255", "::ffff:192.0.2.7"}, []string{"192.0.3.0", "2001:db8::1", "pipe"}},
		"192.0.2.77/30":      {[]string{"192.0.2.76"}, []string{"192.0.2.80"}},
		"192.000.002.010/32": {[]string{"192.0.2.10"}, []string{"192.0.2.8"}},
		"0.0.0.0/0":          {[]string{"192.0.2.1"}, []string{"::1"}},
		"2001:db8::/32":      {[]string{"2001:db8:0:0:0:0:0:1", "2001:db8::1%eth0"}, []string{"2001:db9::1", "192.0.2.1"}},
		"[2001:db8::]/+32":   {[]string{"2001:db8::1"}, []string{"::1"}},
	} {
		rule := func(id byte, host string, permission kmsg.ACLPermissionType) metadata.Record {
			return &metadata.AccessControlEntryRecord{ID: metadata.UUID{id}, ACL: metadata.ACL{
				ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "t", Pattern: kmsg.ACLResourcePatternTypeLiteral,
				Principal: "User:*", Host: host, Operation: kmsg.ACLOperationRead, Permission: permission,
			}}
		}
		builder := metadata.NewBuilder(new(metadata.Image))
		err := builder.Apply(metadata.Batch{Records: []metadata.Record{rule(1, "*", kmsg.ACLPermissionTypeAllow), rule(2, pattern, kmsg.ACLPermissionTypeDeny)}})
		if err != nil {
			t.Fatal(err)
		}
		for _, host := range slices.Concat(hosts.inside, hosts.outside) {
			allowed := controller.Authorizer{}.Allows(builder.Image(), controller.Access{
				Principal: "User:alice", Host: host, Operation: kmsg.ACLOperationRead, ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "t",
			})
			if allowed != slices.Contains(hosts.outside, host) {
				t.Errorf("with %s denied, %s is allowed: %t", pattern, host, allowed)
			}
		}
	}
}
