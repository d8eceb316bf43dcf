package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/metadata"
)

func aclsCommand() *cobra.Command {
	return parent("acls", "Show and change who may do what",
		listACLsCommand(),
		changingACLs(&cobra.Command{Use: "add", Short: "Allow or deny operations on a resource"}, (*admin.Cluster).AddACLs, "Added"),
		changingACLs(&cobra.Command{Use: "remove", Short: "Take back exactly what add did with the same flags"}, (*admin.Cluster).RemoveACLs, "Removed"),
	)
}

// aclResource is what the flags that name a resource have chosen. Its kind is 0 if none was given.
type aclResource struct {
	kind kmsg.ACLResourceType
	name string
}

// aclResourceFlags adds those flags, and returns their names.
func aclResourceFlags(cmd *cobra.Command, resource *aclResource) []string {
	named := func(flag string, kind kmsg.ACLResourceType, what string) {
		cmd.Flags().Var(parsedFlag(resource, "", func(text string) (aclResource, error) {
			name, err := parseName(text)
			return aclResource{kind, name}, err
		}), flag, "the "+what+" with this `name`, or with * all")
	}
	named("topic", kmsg.ACLResourceTypeTopic, "topic")
	named("group", kmsg.ACLResourceTypeGroup, "group")
	named("transactional-id", kmsg.ACLResourceTypeTransactionalId, "transactional id")
	cmd.Flags().BoolFunc("cluster", "the cluster itself", func(text string) error {
		if text != "true" {
			return errors.New("it takes no value")
		}
		*resource = aclResource{kmsg.ACLResourceTypeCluster, "kafka-cluster"}
		return nil
	})
	flags := []string{"topic", "group", "transactional-id", "cluster"}
	cmd.MarkFlagsMutuallyExclusive(flags...)
	return flags
}

func parsePrincipal(text string) (string, error) {
	if kind, name, _ := strings.Cut(text, ":"); kind == "" || name == "" {
		return "", fmt.Errorf("a principal has its type before its name, as in User:%s", cmp.Or(name, kind, "alice"))
	}
	return text, nil
}

func parseOperations(text string) ([]kmsg.ACLOperation, error) {
	operations, err := parseList(text, ",", func(word string) (kmsg.ACLOperation, error) {
		operation, err := kmsg.ParseACLOperation(word)
		if err != nil || operation == kmsg.ACLOperationAny {
			return 0, fmt.Errorf("%q is not an operation: use read, write, create, delete, alter, describe, "+
				"describe-configs, alter-configs, cluster-action, idempotent-write or all", word)
		}
		return operation, nil
	})
	slices.Sort(operations)
	return slices.Compact(operations), err
}

func listACLsCommand() *cobra.Command {
	var resource aclResource
	var principal string
	cmd := &cobra.Command{Use: "list", Short: "List all ACLs, or those that apply to a resource or a principal", Args: takes(0, 0)}
	aclResourceFlags(cmd, &resource)
	cmd.Flags().Var(parsedFlag(&principal, "", parsePrincipal), "principal", "only those for this `principal`, such as User:alice, or for everyone")
	return connected(cmd, func(ctx context.Context, s session) error {
		acls, err := s.ACLs(ctx, resource.kind, resource.name)
		if err != nil {
			return fmt.Errorf("listing ACLs: %w", err)
		}
		acls = slices.DeleteFunc(acls, func(acl metadata.ACL) bool {
			return principal != "" && acl.Principal != principal && acl.Principal != "User:*"
		})
		return printACLs(s, "", acls)
	})
}

// changingACLs gives a command the flags that describe some ACLs.
func changingACLs(cmd *cobra.Command, change func(*admin.Cluster, context.Context, []metadata.ACL) error, done string) *cobra.Command {
	var resource aclResource
	var operations []kmsg.ACLOperation
	acl := metadata.ACL{Host: "*", Pattern: kmsg.ACLResourcePatternTypeLiteral, Permission: kmsg.ACLPermissionTypeAllow}
	cmd.Args = takes(0, 0)
	cmd.MarkFlagsOneRequired(aclResourceFlags(cmd, &resource)...)
	prefix := cmd.Flags().Bool("prefix", false, "every resource whose name begins so")
	cmd.Flags().Var(parsedFlag(&acl.Principal, "", parsePrincipal), "allow", "the `principal` that may, such as User:alice or User:*")
	cmd.Flags().Var(parsedFlag(&acl.Principal, "", parsePrincipal), "deny", "the `principal` that may not, whatever else allows it")
	cmd.Flags().Var(parsedFlag(&operations, "", parseOperations), "operation", "`operations` such as read or write, with commas between them")
	cmd.Flags().Var(parsedFlag(&acl.Host, "*", parseName), "host", "only from this IP `address`")
	cobra.CheckErr(cmd.MarkFlagRequired("operation"))
	cmd.MarkFlagsOneRequired("allow", "deny")
	cmd.MarkFlagsMutuallyExclusive("allow", "deny")
	cmd.MarkFlagsMutuallyExclusive("prefix", "cluster")
	return connected(cmd, func(ctx context.Context, s session) error {
		acl.ResourceType = resource.kind
		acl.ResourceName = resource.name
		if *prefix {
			acl.Pattern = kmsg.ACLResourcePatternTypePrefixed
		}
		if cmd.Flags().Changed("deny") {
			acl.Permission = kmsg.ACLPermissionTypeDeny
		}
		var acls []metadata.ACL
		for _, acl.Operation = range operations {
			acls = append(acls, acl)
		}
		if err := change(s.Cluster, ctx, acls); err != nil {
			return err
		}
		return printACLs(s, done+":", acls)
	})
}

type aclEntry struct {
	Resource   string `json:"resource_type"`
	Name       string `json:"resource_name"`
	Pattern    string `json:"pattern"`
	Principal  string `json:"principal"`
	Permission string `json:"permission"`
	Operation  string `json:"operation"`
	Host       string `json:"host"`
}

// flagSpelling writes one of Kafka's constants as the flags take it.
func flagSpelling(constant fmt.Stringer) string {
	return strings.ToLower(strings.ReplaceAll(constant.String(), "_", "-"))
}

func printACLs(s session, heading string, acls []metadata.ACL) error {
	entries := []aclEntry{}
	for _, acl := range acls {
		entries = append(entries, aclEntry{
			flagSpelling(acl.ResourceType), acl.ResourceName, flagSpelling(acl.Pattern),
			acl.Principal, flagSpelling(acl.Permission), flagSpelling(acl.Operation), acl.Host,
		})
	}
	cells := func(e aclEntry) []string {
		return []string{e.Resource, e.Name, e.Pattern, e.Principal, e.Permission, e.Operation, e.Host}
	}
	slices.SortFunc(entries, func(a, b aclEntry) int { return slices.Compare(cells(a), cells(b)) })
	return s.print(entries, func(page output.Page) {
		if heading != "" {
			page.Line("%s", heading)
		}
		page.Row("RESOURCE", "NAME", "PATTERN", "PRINCIPAL", "PERMISSION", "OPERATION", "HOST")
		for _, e := range entries {
			page.Row(e.Resource, e.Name, e.Pattern, e.Principal, e.Permission, e.Operation, e.Host)
		}
	})
}
