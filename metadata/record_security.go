package metadata

import "github.com/twmb/franz-go/pkg/kmsg"

// ACL allows or denies a principal an operation on the resources that match a pattern.
type ACL struct {
	ResourceType kmsg.ACLResourceType
	ResourceName string
	Pattern      kmsg.ACLResourcePatternType
	// Principal has the form "User:alice"; "User:*" is everyone.
	Principal string
	// Host is a client's IP address, or "*".
	Host       string
	Operation  kmsg.ACLOperation
	Permission kmsg.ACLPermissionType
}

// AccessControlEntryRecord adds an ACL.
type AccessControlEntryRecord struct {
	ID  UUID
	ACL ACL
}

func (r *AccessControlEntryRecord) describe(v visitor) {
	v.uuid("id", &r.ID)
	v.int8("resourceType", (*int8)(&r.ACL.ResourceType))
	v.string("resourceName", &r.ACL.ResourceName)
	v.int8("patternType", (*int8)(&r.ACL.Pattern))
	v.string("principal", &r.ACL.Principal)
	v.string("host", &r.ACL.Host)
	v.int8("operation", (*int8)(&r.ACL.Operation))
	v.int8("permissionType", (*int8)(&r.ACL.Permission))
}

// RemoveAccessControlEntryRecord removes an ACL.
type RemoveAccessControlEntryRecord struct{ ID UUID }

func (r *RemoveAccessControlEntryRecord) describe(v visitor) { v.uuid("id", &r.ID) }

// ScramMechanism is the hash function of a SCRAM credential.
type ScramMechanism int8

// The mechanisms that Kafka supports.
const (
	ScramSHA256 ScramMechanism = 1
	ScramSHA512 ScramMechanism = 2
)

// UserScramCredentialRecord stores what is needed to check a user's password, never the password.
type UserScramCredentialRecord struct {
	User       string
	Mechanism  ScramMechanism
	Salt       []byte
	StoredKey  []byte
	ServerKey  []byte
	Iterations int32
}

func (r *UserScramCredentialRecord) describe(v visitor) {
	v.string("name", &r.User)
	v.int8("mechanism", (*int8)(&r.Mechanism))
	v.bytes("salt", &r.Salt)
	v.bytes("storedKey", &r.StoredKey)
	v.bytes("serverKey", &r.ServerKey)
	v.int32("iterations", &r.Iterations)
}

// RemoveUserScramCredentialRecord removes a credential.
type RemoveUserScramCredentialRecord struct {
	User      string
	Mechanism ScramMechanism
}

func (r *RemoveUserScramCredentialRecord) describe(v visitor) {
	v.string("name", &r.User)
	v.int8("mechanism", (*int8)(&r.Mechanism))
}

// ClientQuotaRecord sets or removes one quota of an entity.
type ClientQuotaRecord struct {
	Entity []QuotaEntityPart
	Key    string
	Value  float64
	Remove bool
}

func (r *ClientQuotaRecord) describe(v visitor) {
	objects(v, "entity", &r.Entity)
	v.string("key", &r.Key)
	v.float64("value", &r.Value)
	v.bool("remove", &r.Remove)
}

// QuotaEntityPart names a "user", a "client-id" or an "ip". Without a name it is the default for its type.
type QuotaEntityPart struct {
	Type string
	Name Optional[string]
}

func (p *QuotaEntityPart) describe(v visitor) {
	v.string("entityType", &p.Type)
	v.nullableString("entityName", &p.Name)
}

// DelegationTokenRecord stores a delegation token. Times are in milliseconds since 1970.
type DelegationTokenRecord struct {
	Owner               string
	Requester           string
	Renewers            []string
	IssueTimestamp      int64
	MaxTimestamp        int64
	ExpirationTimestamp int64
	TokenID             string
}

func (r *DelegationTokenRecord) describe(v visitor) {
	v.string("owner", &r.Owner)
	v.string("requester", &r.Requester)
	slice(v, "renewers", &r.Renewers, func(renewer *string) { v.string("", renewer) })
	v.int64("issueTimestamp", &r.IssueTimestamp)
	v.int64("maxTimestamp", &r.MaxTimestamp)
	v.int64("expirationTimestamp", &r.ExpirationTimestamp)
	v.string("tokenId", &r.TokenID)
}

// RemoveDelegationTokenRecord removes a delegation token.
type RemoveDelegationTokenRecord struct{ TokenID string }

func (r *RemoveDelegationTokenRecord) describe(v visitor) { v.string("tokenId", &r.TokenID) }
