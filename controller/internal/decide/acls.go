// CreateAcls and DeleteAcls (KIP-140) add access control entries, and remove those that match a filter. Package
// authz enforces the entries.
//
// Each new entry must be complete and specific (INVALID_REQUEST). If its host is a range of addresses, the cluster's
// metadata.version must have those (UNSUPPORTED_VERSION), and the range must be well formed (INVALID_REQUEST).
// Creating one that exists succeeds and writes nothing.
//
// Each filter must hold only known values (INVALID_REQUEST). If the filters match more than 10,000 entries, the
// whole request fails (INVALID_REQUEST).

package decide

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/server/authz"
	"github.com/gokraft/gokraft/metadata"
)

func (d *draft) createACLs(req *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	d.Cause = "create ACLs"
	resp := kmsg.NewPtrCreateACLsResponse()
	created := map[metadata.ACL]bool{}
	for c := range withinLimits(d, req.Creations) {
		entry := metadata.ACL{
			ResourceType: c.ResourceType, ResourceName: c.ResourceName, Pattern: c.ResourcePatternType,
			Principal: c.Principal, Host: c.Host, Operation: c.Operation, Permission: c.PermissionType,
		}
		err := d.checkACL(entry)
		if err == nil && !created[entry] && !d.hasACL(entry) {
			created[entry] = true
			d.add(&metadata.AccessControlEntryRecord{ID: d.newID(), ACL: entry})
		}
		var result kmsg.CreateACLsResponseResult
		result.ErrorCode, result.ErrorMessage = d.messages.Fields(err)
		resp.Results = append(resp.Results, result)
	}
	return resp
}

func (d *draft) checkACL(entry metadata.ACL) error {
	if err := authz.CheckACL(entry); err != nil || !authz.IsRange(entry.Host) {
		return err
	}
	// A broker of an earlier release would take the range for a host's name, and a DENY would not hold there.
	if d.level() < configs.LevelOfHostRanges {
		return d.errNeedsLevel(kerr.UnsupportedVersion, "a range of addresses as a host", configs.LevelOfHostRanges)
	}
	return authz.CheckRange(entry.Host)
}

func (d *draft) hasACL(entry metadata.ACL) bool {
	for _, stored := range d.Image.ACLsLike(entry) {
		d.spend(stepsPerLookup)
		if stored == entry {
			return true
		}
	}
	return false
}

// deleteACLs reports an ACL under every filter that matches it, but removes it once.
func (d *draft) deleteACLs(req *kmsg.DeleteACLsRequest) (*kmsg.DeleteACLsResponse, error) {
	d.Cause = "delete ACLs"
	resp := kmsg.NewPtrDeleteACLsResponse()
	removed := map[metadata.UUID]bool{}
	matches := 0
	for f := range withinLimits(d, req.Filters) {
		var result kmsg.DeleteACLsResponseResult
		filter := authz.Filter(f)
		result.ErrorCode, result.ErrorMessage = d.messages.Fields(filter.Check())
		for id, entry := range d.matching(filter) {
			d.spend(textBytes(entry) / answeredBytesPerStep)
			matches++
			if matches > metadata.MaxBatchRecords {
				return nil, protocol.Errorf(kerr.InvalidRequest, "the filters match more than %d ACLs: narrow them", metadata.MaxBatchRecords)
			}
			result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: entry.ResourceType, ResourceName: entry.ResourceName, ResourcePatternType: entry.Pattern,
				Principal: entry.Principal, Host: entry.Host, Operation: entry.Operation, PermissionType: entry.Permission,
			})
			if !removed[id] {
				removed[id] = true
				d.add(&metadata.RemoveAccessControlEntryRecord{ID: id})
			}
		}
		resp.Results = append(resp.Results, result)
	}
	return resp, nil
}

func textBytes(entry metadata.ACL) int {
	return len(entry.ResourceName) + len(entry.Principal) + len(entry.Host)
}

// matching yields the ACLs that a filter matches, until the request has used up its steps.
func (d *draft) matching(filter authz.Filter) iter.Seq2[metadata.UUID, metadata.ACL] {
	return func(yield func(metadata.UUID, metadata.ACL) bool) {
		if filter.Check() != nil {
			return
		}
		for _, candidates := range d.candidates(filter) {
			for id, entry := range candidates {
				if !d.spend(stepsPerACL+textBytes(entry)/comparedBytesPerStep) || (filter.Matches(entry) && !yield(id, entry)) {
					return
				}
			}
		}
	}
}

// candidates returns parts of the image's indexes, which do not overlap and hold every ACL that a filter matches.
func (d *draft) candidates(f authz.Filter) (parts []iter.Seq2[metadata.UUID, metadata.ACL]) {
	example := metadata.ACL{
		Principal: optionalOf(f.Principal).Value, Host: optionalOf(f.Host).Value,
		Operation: unlessAny(f.Operation), Permission: unlessAny(f.PermissionType),
	}
	if f.ResourcePatternType != kmsg.ACLResourcePatternTypeMatch {
		example.Pattern = unlessAny(f.ResourcePatternType)
	}
	names := storedNames(f)
	if names == nil {
		if example.Principal == "" {
			return append(parts, d.Image.ACLs())
		}
		return append(parts, d.Image.ACLsLike(metadata.ACL{Principal: example.Principal, ResourceType: unlessAny(f.ResourceType)}))
	}
	for example.ResourceType = kmsg.ACLResourceTypeTopic; example.ResourceType <= kmsg.ACLResourceTypeUser; example.ResourceType++ {
		if f.ResourceType != kmsg.ACLResourceTypeAny && f.ResourceType != example.ResourceType {
			continue
		}
		for _, example.ResourceName = range names {
			d.spend(stepsPerLookup + textBytes(example)/answeredBytesPerStep)
			if example.Principal == "" {
				parts = append(parts, d.Image.ACLsOn(example.ResourceType, example.ResourceName))
			} else {
				parts = append(parts, d.Image.ACLsLike(example))
			}
		}
	}
	return parts
}

// storedNames returns the resource names that a filter's matches can have, or nil if there are too many to list.
func storedNames(f authz.Filter) []string {
	name := optionalOf(f.ResourceName).Value
	switch {
	case name == "":
		return nil
	case f.ResourcePatternType != kmsg.ACLResourcePatternTypeMatch:
		return []string{name}
	case len(name) > protocol.MaxTopicName:
		return nil
	}
	names := []string{"*"}
	for length := 1; length <= len(name); length++ {
		if name[:length] != "*" {
			names = append(names, name[:length])
		}
	}
	return names
}

// unlessAny turns ANY, which is 1 in each of a filter's enumerations, into the zero that leaves a field of an example open.
func unlessAny[T ~int8](code T) T {
	if code == 1 {
		return 0
	}
	return code
}
