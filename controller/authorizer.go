package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/acl"
	"github.com/gokraft/gokraft/metadata"
)

// Access is something that a caller wants to do.
type Access struct {
	// Principal has the form "User:alice".
	Principal string
	// Host is the caller's IP address.
	Host         string
	Operation    kmsg.ACLOperation
	ResourceType kmsg.ACLResourceType
	ResourceName string
}

// Authorizer judges by the ACLs in an image, as Kafka's standard authorizer does. It is for a
// service to guard its own requests with. The controller stores ACLs, and does not enforce them.
type Authorizer struct {
	// SuperUsers are principals that may do anything.
	SuperUsers []string
	// AllowWithoutACLs opens a resource that no ACL covers to everyone.
	AllowWithoutACLs bool
}

// Allows is true if an ACL allows the access and none denies it. How specific each is does not matter.
func (a Authorizer) Allows(image *metadata.Image, access Access) bool {
	if slices.Contains(a.SuperUsers, access.Principal) {
		return true
	}
	covered, allowed := false, false
	for entry := range acl.Covering(image, access.ResourceType, access.ResourceName) {
		if covered = true; acl.Applies(entry, access.Principal, access.Host, access.Operation) {
			if entry.Permission != kmsg.ACLPermissionTypeAllow {
				return false
			}
			allowed = true
		}
	}
	return allowed || (!covered && a.AllowWithoutACLs)
}
