package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// ACLs returns those that apply to a resource, by its name, a prefix of that, or "*". With no resource type it returns all.
func (c *Cluster) ACLs(ctx context.Context, kind kmsg.ACLResourceType, name string) (acls []metadata.ACL, _ error) {
	req := &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	if kind != 0 {
		req.ResourceType = kind
		req.ResourceName = &name
		req.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch
	}
	resp, err := ask[*kmsg.DescribeACLsResponse](ctx, c.to, req)
	if err != nil {
		return nil, err
	}
	for _, resource := range resp.Resources {
		for _, entry := range resource.ACLs {
			acls = append(acls, metadata.ACL{
				ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, Pattern: resource.ResourcePatternType,
				Principal: entry.Principal, Host: entry.Host, Operation: entry.Operation, Permission: entry.PermissionType,
			})
		}
	}
	return acls, errorOf(resp.ErrorCode, resp.ErrorMessage)
}

// AddACLs succeeds for one that exists already.
func (c *Cluster) AddACLs(ctx context.Context, acls []metadata.ACL) error {
	req := kmsg.NewPtrCreateACLsRequest()
	for _, acl := range acls {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: acl.ResourceType, ResourceName: acl.ResourceName, ResourcePatternType: acl.Pattern,
			Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	resp, err := ask[*kmsg.CreateACLsResponse](ctx, c.changes(), req)
	if err != nil {
		return err
	}
	for i, result := range resp.Results[:min(len(resp.Results), len(acls))] {
		err = errors.Join(err, aboutACL(acls[i], errorOf(result.ErrorCode, result.ErrorMessage)))
	}
	return err
}

// RemoveACLs removes exactly these, and fails for each that does not exist.
func (c *Cluster) RemoveACLs(ctx context.Context, acls []metadata.ACL) error {
	req := kmsg.NewPtrDeleteACLsRequest()
	for _, acl := range acls {
		req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: acl.ResourceType, ResourceName: &acl.ResourceName, ResourcePatternType: acl.Pattern,
			Principal: &acl.Principal, Host: &acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	resp, err := ask[*kmsg.DeleteACLsResponse](ctx, c.changes(), req)
	if err != nil {
		return err
	}
	for i, result := range resp.Results[:min(len(resp.Results), len(acls))] {
		failure := errorOf(result.ErrorCode, result.ErrorMessage)
		if failure == nil && len(result.MatchingACLs) == 0 {
			failure = errors.New("there is no such ACL: see `gokraft acls list`")
		}
		for _, match := range result.MatchingACLs {
			failure = errors.Join(failure, errorOf(match.ErrorCode, match.ErrorMessage))
		}
		err = errors.Join(err, aboutACL(acls[i], failure))
	}
	return err
}

func aboutACL(acl metadata.ACL, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%v %v for %s: %w", acl.Permission, acl.Operation, acl.Principal, err)
}
