package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller/groups"
)

func groupsCommand() *cobra.Command {
	return parent("groups", "List and describe groups of every type",
		connected(&cobra.Command{Use: "list", Short: "List the groups", Args: takes(0, 0)}, listGroups),
		connected(&cobra.Command{Use: "describe [GROUP...]", Short: "Show what each member subscribes to and is assigned"}, describeGroups),
	)
}

// readGroups returns the groups that could be described, and an error for each of the others.
// With anyType it also returns the groups whose members are unknown, because their type is.
func readGroups(ctx context.Context, cluster *admin.Cluster, ids []string, anyType bool) (found []groups.Group, failures []error) {
	described, err := cluster.Groups(ctx, ids...)
	if err != nil {
		failures = append(failures, err)
	}
	for _, group := range described {
		switch {
		case errors.Is(group.Err, kerr.GroupIDNotFound), group.Err == nil && group.State == "Dead":
			failures = append(failures, fmt.Errorf("there is no group %q: see `gokraft groups list`", group.ID))
		case group.Err != nil && (!anyType || !errors.Is(group.Err, errors.ErrUnsupported)):
			failures = append(failures, fmt.Errorf("describing group %q: %w", group.ID, group.Err))
		default:
			found = append(found, group)
		}
	}
	return found, failures
}

// printGroups shows each group as view has it. If one cannot be described, the others are still shown.
func printGroups[View any](
	ctx context.Context, s session, anyType bool, view func(groups.Group) View, write func(output.Page, []View),
) error {
	found, failures := readGroups(ctx, s.Cluster, s.args, anyType)
	if len(found) == 0 && len(failures) > 0 {
		return errors.Join(failures...)
	}
	views := []View{}
	for _, group := range found {
		views = append(views, view(group))
	}
	return errors.Join(append(failures, s.print(views, func(page output.Page) { write(page, views) }))...)
}

type groupSummary struct {
	ID           string      `json:"id"`
	State        string      `json:"state"`
	Type         groups.Type `json:"type"`
	ProtocolType string      `json:"protocol_type"`
	Protocol     string      `json:"protocol"`
	// MemberCount is nil if the members are unknown.
	MemberCount *int `json:"member_count"`
}

func summarizeGroup(g groups.Group) groupSummary {
	summary := groupSummary{ID: g.ID, State: g.State, Type: g.Type, ProtocolType: g.ProtocolType, Protocol: g.Protocol}
	if g.Err == nil {
		summary.MemberCount = new(len(g.Members))
	}
	return summary
}

func listGroups(ctx context.Context, s session) error {
	return printGroups(ctx, s, true, summarizeGroup, func(page output.Page, summaries []groupSummary) {
		page.Row("GROUP", "STATE", "TYPE", "PROTOCOL TYPE", "PROTOCOL", "MEMBERS")
		for _, g := range summaries {
			members := "?"
			if g.MemberCount != nil {
				members = fmt.Sprint(*g.MemberCount)
			}
			page.Row(g.ID, g.State, g.Type, g.ProtocolType, g.Protocol, members)
		}
	})
}

type groupDescription struct {
	groupSummary
	Members []memberDescription `json:"members"`
}

type memberDescription struct {
	ID         string            `json:"id"`
	InstanceID string            `json:"instance_id,omitzero"`
	ClientID   string            `json:"client_id"`
	Host       string            `json:"host"`
	Assignment groups.Partitions `json:"assignment"`
	Target     groups.Partitions `json:"target,omitzero"`
	Metadata   *memberMetadata   `json:"metadata"`
	Error      string            `json:"error,omitzero"`
}

type memberMetadata struct {
	Topics   []string          `json:"topics"`
	Pattern  string            `json:"pattern,omitzero"`
	UserData []byte            `json:"user_data"`
	Owned    groups.Partitions `json:"owned_partitions"`
}

func describeGroup(g groups.Group) groupDescription {
	described := groupDescription{summarizeGroup(g), []memberDescription{}}
	for _, m := range g.Members {
		member := memberDescription{m.ID, m.InstanceID, m.ClientID, m.Host, m.Assignment, m.Target, (*memberMetadata)(m.Metadata), ""}
		if m.Err != nil {
			member.Error = m.Err.Error()
		}
		described.Members = append(described.Members, member)
	}
	slices.SortFunc(described.Members, func(a, b memberDescription) int { return strings.Compare(a.ID, b.ID) })
	return described
}

func describeGroups(ctx context.Context, s session) error {
	return printGroups(ctx, s, false, describeGroup, func(page output.Page, described []groupDescription) {
		for i, g := range described {
			if i > 0 {
				page.Break()
			}
			page.Row("Group", g.ID)
			page.Row("State", g.State)
			page.Row("Type", g.Type)
			page.Row("Protocol type", g.ProtocolType)
			page.Row("Protocol", g.Protocol)
			for _, member := range g.Members {
				page.Break()
				member.write(page, g.Type)
			}
		}
	})
}

func (m memberDescription) write(page output.Page, of groups.Type) {
	page.Row("Member", m.ID)
	if m.InstanceID != "" {
		page.Row("Instance", m.InstanceID)
	}
	page.Row("Client", m.ClientID)
	page.Row("Host", m.Host)
	page.Row("Assigned", partitionList(m.Assignment))
	if m.Target != nil {
		page.Row("Target", partitionList(m.Target))
	}
	if m.Metadata != nil {
		page.Row("Subscribed", output.List(m.Metadata.Topics))
	}
	if m.Metadata != nil && m.Metadata.Pattern != "" {
		page.Row("Pattern", m.Metadata.Pattern)
	}
	if m.Metadata != nil && of == groups.Classic {
		page.Row("Owned", partitionList(m.Metadata.Owned))
		page.Row("User data", textOrHex(m.Metadata.UserData))
	}
	if m.Error != "" {
		page.Row("Error", m.Error)
	}
}

func partitionList(partitions groups.Partitions) string {
	var topics []string
	for _, topic := range slices.Sorted(maps.Keys(partitions)) {
		topics = append(topics, topic+":"+output.List(partitions[topic]))
	}
	return strings.Join(topics, " ")
}

func textOrHex(data []byte) string {
	if text := string(data); output.Escape(text) == text && !strings.HasPrefix(text, "0x") {
		return text
	}
	return fmt.Sprintf("%#x", data)
}
