package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller/kafkaconfig"
	"github.com/gokraft/gokraft/metadata"
)

// orConfigFile lets the command check a properties file instead of a cluster.
func orConfigFile(cmd *cobra.Command) *cobra.Command {
	var path string
	cmd.Flags().Var(parsedFlag(&path, "", parseName), "config", "check this server.properties `file` instead, without a network")
	load := serverFileFlags(cmd)
	delete(cmd.Flags().Lookup("bootstrap").Annotations, cobra.BashCompOneRequiredFlag)
	for _, forFile := range []string{"config", "cluster-id", "ignore-broker-id", "override"} {
		for _, forCluster := range []string{"bootstrap", "command-config", "timeout"} {
			cmd.MarkFlagsMutuallyExclusive(forFile, forCluster)
		}
	}
	checkCluster := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if path == "" {
			return checkCluster(cmd, args)
		}
		server, err := load(path)
		if err != nil {
			return err
		}
		asJSON, _ := cmd.Flags().GetBool("json") // This cannot fail, since connected has declared the flag.
		report := reportOn(server)
		return session{stdout: cmd.OutOrStdout(), asJSON: asJSON}.print(report, report.write)
	}
	return cmd
}

type configReport struct {
	Roles    []roleReport `json:"roles"`
	Warnings []string     `json:"warnings"`
	Unused   []string     `json:"unused"`
}

type roleReport struct {
	Role       string          `json:"role"`
	Node       metadata.NodeID `json:"id"`
	Listen     string          `json:"listen"`
	Advertised string          `json:"address"`
	Dirs       []string        `json:"dirs"`
}

func reportOn(server *kafkaconfig.Server) configReport {
	report := configReport{Warnings: append([]string{}, server.Warnings...), Unused: append([]string{}, server.Unused...)}
	if c := server.Controller; c != nil {
		report.Roles = append(report.Roles, roleReport{"controller", c.NodeID, c.Listen, cmp.Or(c.Voters[c.NodeID], c.Advertise), []string{c.Dir}})
	}
	if b := server.Broker; b != nil {
		report.Roles = append(report.Roles, roleReport{"broker", b.Agent.ID, b.Listen, b.Agent.Addr, append([]string{b.Agent.Dir}, b.Agent.MoreDirs...)})
		report.Warnings = append(report.Warnings, "`gokraft serve` refuses the broker role: this file is for Apache Kafka, or for a service that loads it")
	}
	return report
}

func (r configReport) write(page output.Page) {
	page.Row("ROLE", "NODE", "LISTEN", "ADVERTISED", "DIRECTORIES")
	for _, role := range r.Roles {
		page.Row(role.Role, role.Node, role.Listen, role.Advertised, output.List(role.Dirs))
	}
	page.Break()
	for _, line := range sentences(kafkaconfig.Notes{Warnings: r.Warnings, Unused: r.Unused}) {
		page.Line("Warning: %s", line)
	}
	page.Line("The file is valid.")
}
