package draw

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// acl leaves out the code UNKNOWN, for which Kafka drops the connection.
func (d drawer) acl() kmsg.CreateACLsRequestCreation {
	acl := kmsg.CreateACLsRequestCreation{
		ResourceType: rarely(d, 3, kmsg.ACLResourceTypeTopic, 3, 4, 5, 6, 7),
		ResourceName: rarely(d, 8, oneOf(d, "a", "ab", "*"), "", "kafka-cluster"),
		ResourcePatternType: rarely(d, 40,
			oneOf(d, kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed), 1, 2),
		Principal:      rarely(d, 8, oneOf(d, "User:alice", "User:*"), "Group:staff", "alice", ":", "User:", ""),
		Host:           rarely(d, 3, "*", "127.0.0.1", "::1", "localhost", "", d.hostRange(), d.hostRange(), d.hostRange()),
		Operation:      rarely(d, 2, kmsg.ACLOperationRead, kmsg.ACLOperation(1+d.IntN(15))),
		PermissionType: rarely(d, 60, oneOf(d, kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny), 1),
	}
	if acl.ResourceType == kmsg.ACLResourceTypeCluster && d.oneIn(2) {
		acl.ResourceName = "kafka-cluster"
	}
	return acl
}

// hostRange keeps to what Kafka reads without asking for a name.
func (d drawer) hostRange() string {
	return oneOf(d, "127.0.0.0", "127.0.0.1", "127.000.0.010", "127.0.0", "127.0.0.256", "127.0.0.0.0", "a", "", "::1", "[::1]", "::ffff:127.0.0.1") +
		"/" + oneOf(d, "0", "8", "8", "08", "008", "+8", "-1", "32", "33", "128", "129", "")
}

func (d drawer) aclCreation() kmsg.Request {
	return &kmsg.CreateACLsRequest{Creations: several(d, d.acl)}
}

func (d drawer) aclFilter() kmsg.DeleteACLsRequestFilter {
	acl := d.acl()
	return kmsg.DeleteACLsRequestFilter{
		ResourceType: oneOf(d, acl.ResourceType, kmsg.ACLResourceTypeAny), ResourceName: rarely(d, 4, &acl.ResourceName, nil),
		ResourcePatternType: oneOf(d, acl.ResourcePatternType, kmsg.ACLResourcePatternTypeAny,
			kmsg.ACLResourcePatternTypeMatch),
		Principal: oneOf(d, &acl.Principal, nil), Host: oneOf(d, &acl.Host, nil),
		Operation:      oneOf(d, acl.Operation, kmsg.ACLOperationAny),
		PermissionType: oneOf(d, acl.PermissionType, kmsg.ACLPermissionTypeAny),
	}
}

func (d drawer) aclDeletion() kmsg.Request {
	return &kmsg.DeleteACLsRequest{Filters: several(d, d.aclFilter)}
}

func (d drawer) quotaChange() kmsg.Request {
	return &kmsg.AlterClientQuotasRequest{ValidateOnly: d.oneIn(8), Entries: several(d, func() (entry kmsg.AlterClientQuotasRequestEntry) {
		types := rarely(d, 10, oneOf(d, []string{"user"}, []string{"client-id"}, []string{"user", "client-id"},
			[]string{"client-id", "user"}, []string{"ip"}),
			nil, []string{"user", "ip"}, []string{"group"})
		keys := []string{"producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate"}
		smallest := 1e9
		for _, kind := range types {
			name := rarely(d, 4, new(oneOf(d, "alice", "bob")), nil, nil, new(""), new("<default>"))
			if kind == "ip" { // no host names, which Kafka would look up
				keys = []string{"connection_creation_rate"}
				name = oneOf(d, nil, new("127.0.0.2"), new("::1"), new(""))
			}
			if name != nil && *name != "<default>" { // a small default would have Kafka throttle these very requests
				smallest = 1
			}
			entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: kind, Name: name})
		}
		entry.Ops = several(d, func() kmsg.AlterClientQuotasRequestEntryOp {
			return kmsg.AlterClientQuotasRequestEntryOp{
				Key:    rarely(d, 15, oneOf(d, keys...), "connection_creation_rate", "producer_byte_rate", "unheard_of"),
				Remove: d.oneIn(4),
				Value: rarely(d, 4, smallest*oneOf(d, 1.0, 2), 0, -1, smallest+0.5, smallest+1e-7, smallest-1e-7,
					1<<31-1, 1<<31, 1<<63, 1e19, math.Inf(1)),
			}
		})
		return entry
	})}
}

func (d drawer) credentialChange() kmsg.Request {
	req := new(kmsg.AlterUserSCRAMCredentialsRequest)
	for _, user := range several(d, func() string { return rarely(d, 15, oneOf(d, "alice", "bob", "carol", "a,b=c"), "") }) {
		mechanism := rarely(d, 10, oneOf[int8](d, 1, 2), 0, 3)
		if d.oneIn(3) {
			req.Deletions = append(req.Deletions, kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: user, Mechanism: mechanism})
			continue
		}
		salt, password := d.uuid(), d.uuid()
		req.Upsertions = append(req.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			Name: user, Mechanism: mechanism, Iterations: rarely[int32](d, 4, 4096, -1, 4095, 16384, 16385),
			Salt: rarely(d, 15, salt[:], []byte{}), SaltedPassword: rarely(d, 30, password[:], []byte{}),
		})
	}
	return req
}
