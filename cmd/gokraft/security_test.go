package main

import (
	"fmt"
	"testing"

	"github.com/gokraft/gokraft/controller"
)

func TestACLs(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("acls add --allow User:alice --operation READ,describe-configs,read --topic orders").prints(`
Added:
RESOURCE  NAME    PATTERN  PRINCIPAL   PERMISSION  OPERATION         HOST
topic     orders  literal  User:alice  allow       describe-configs  *
topic     orders  literal  User:alice  allow       read              *
`)
		r.run("acls add --deny User:* --operation write --topic ord --prefix --host 192.0.2.1").succeeds()
		r.run("acls add --allow User:bob --operation alter --cluster").succeeds("cluster   kafka-cluster")
		r.run("acls remove --allow User:alice --operation describe-configs --topic orders").succeeds("Removed:")
		applying := `
RESOURCE  NAME    PATTERN   PRINCIPAL   PERMISSION  OPERATION  HOST
topic     ord     prefixed  User:*      deny        write      192.0.2.1
topic     orders  literal   User:alice  allow       read       *
`
		r.run("acls list --topic orders").prints(applying)
		r.run("acls list --principal User:alice").prints(applying)
		r.run("acls list --cluster --json").printsJSON(`[{"resource_type": "cluster", "resource_name": "kafka-cluster",
			"pattern": "literal", "principal": "User:bob", "permission": "allow", "operation": "alter", "host": "*"}]`)
		r.run("acls list --group orders --json").printsJSON(`[]`)

		r.run("acls remove --deny User:alice --operation read --topic orders").fails(exitFailed, "DENY READ for User:alice: there is no such ACL")
		r.run("acls add --allow alice --operation read --topic t").fails(exitMisuse, "as in User:alice")
		r.run("acls add --allow User:a --operation any --topic t").fails(exitMisuse, `"any" is not an operation`)
		r.run("acls add --allow User:a --operation read").fails(exitMisuse, "topic group transactional-id cluster")
		r.run("acls add --allow User:a --operation read --topic t --host 10.0.0.0/8").fails(exitFailed, "ALLOW READ for User:a")
	})
}

func TestUsers(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.runReading("secret\n", "users set alice").prints("Set the SCRAM-SHA-512 password of \"alice\".\n")
		r.runReading("secret", "users set alice --mechanism scram-sha-256 --iterations 8192").succeeds()
		r.runReading("secret", "users set bob").succeeds()
		r.run("users delete bob --mechanism SCRAM-SHA-256").fails(exitFailed, `"bob" has no such password`)
		r.run("users delete bob").prints("Deleted the SCRAM-SHA-512 password of \"bob\".\n")
		r.run("users list").prints(`
USER   MECHANISM      ITERATIONS
alice  SCRAM-SHA-256  8192
alice  SCRAM-SHA-512  4096
`)
		r.run("users delete alice --json").printsJSON(`{"deleted": ["SCRAM-SHA-256", "SCRAM-SHA-512"]}`)
		r.run("users list --json").printsJSON(`[]`)

		r.runReading("\n", "users set alice").fails(exitFailed, "the password is empty")
		r.runReading("one\ntwo\n", "users set alice").fails(exitFailed, "only the password")
		r.run("users set alice --mechanism PLAIN").fails(exitMisuse, "SCRAM-SHA-256 or SCRAM-SHA-512")
		r.run("users set alice --iterations 1").fails(exitMisuse, "from 4096")
	})
}

func TestAUserLogsInAndIsGivenRightsWithoutAJVM(t *testing.T) {
	t.Parallel()
	node, err := controller.Open(controller.Config{
		NodeID: 1, ClusterID: "test", Dir: t.TempDir(),
		Login: controller.Login{Mechanism: controller.ScramSHA512, User: "admin", Password: "root"},
		Security: controller.Security{
			Mechanisms: []controller.Mechanism{controller.ScramSHA256, controller.ScramSHA512},
			Users:      map[string]string{"admin": "root"},
			Authorizer: &controller.Authorizer{SuperUsers: []string{"User:admin"}},
		},
	})
	must(t, err)
	defer node.Close()
	as := func(mechanism, user, password, stdin string, args ...string) result {
		return gokraftReading(t, stdin, append(args, "--bootstrap", node.Addr(), "--command-config", saved(t, fmt.Sprintf(
			"security.protocol=SASL_PLAINTEXT\nsasl.mechanism=%s\nsasl.jaas.config="+
				"org.apache.kafka.common.security.scram.ScramLoginModule required username=%q password=%q;", mechanism, user, password)))...)
	}
	// The passwords are as Notepad and PowerShell save them.
	as("SCRAM-SHA-512", "admin", "root", "\ufeffpw 1\r\n", "users", "set", "alice").succeeds()
	as("SCRAM-SHA-512", "admin", "root", "\xff\xfep\x00w\x00\r\x00\n\x00", "users", "set", "alice", "--mechanism", "SCRAM-SHA-256").succeeds()
	as("SCRAM-SHA-512", "alice", "pw 1", "", "acls", "list").fails(exitFailed, "User:alice lacks DESCRIBE")
	as("SCRAM-SHA-512", "admin", "root", "", "acls", "add", "--allow", "User:alice", "--operation", "describe", "--cluster").succeeds()
	as("SCRAM-SHA-512", "alice", "pw 1", "", "acls", "list").succeeds("User:alice")
	as("SCRAM-SHA-256", "alice", "pw", "", "users", "list").succeeds("alice")
	as("SCRAM-SHA-256", "alice", "pw", "", "users", "delete", "alice").fails(exitFailed, "lacks ALTER")
}

func TestQuotas(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("quotas set --user alice --client-defaults producer_byte_rate=1048576 request_percentage=12.5").
			prints("Set producer_byte_rate,request_percentage for user \"alice\" with default client-id.\n")
		r.run("quotas set --ip-defaults connection_creation_rate=100").succeeds()
		r.run("quotas set --user bob producer_byte_rate=1 byte_rate=1").fails(exitFailed, "byte_rate")
		r.run("quotas set --user bob producer_byte_rate=1MB").fails(exitMisuse, "without a unit")
		r.run("quotas set --user bob --ip 192.0.2.1 producer_byte_rate=1").fails(exitFailed, "INVALID_REQUEST")
		r.run("quotas delete --user alice request_percentage").fails(exitFailed, `user "alice" has no quota "request_percentage"`)
		r.run("quotas delete --user alice --client-defaults request_percentage").succeeds()
		r.run("quotas list").prints(`
FOR                                  QUOTA                     VALUE
default ip                           connection_creation_rate  100
user "alice" with default client-id  producer_byte_rate        1048576
`)
		r.run("quotas list --json").succeeds(`"client-id": null`)
	})
}

func TestFeatures(t *testing.T) {
	eitherWay(t, func(r *rig) {
		const elr = "eligible.leader.replicas.version"
		r.run("features list").succeeds("metadata.version                  30     21 to 33")
		r.run("features upgrade --release-version 4.1").prints("No level needs to change.\n")
		r.run("features upgrade --release-version 4.4 --dry-run").succeeds("30    33", "Nothing has changed")
		r.run("features downgrade --json", elr+"=0").printsJSON(`[{"name": "` + elr + `", "from": 1, "to": 0}]`)
		r.run("features upgrade --release-version 4.4").succeeds(elr+"  0     1", "30    33")
		r.run("features list").succeeds("metadata.version                  33")

		r.run("features downgrade --release-version 4.3").fails(exitFailed, "metadata.version")
		r.run("features upgrade", elr+"=0").fails(exitFailed, "INVALID_UPDATE_VERSION")
		r.run("features upgrade metadata.version=4.4").fails(exitMisuse, "--release-version")
		r.run("features upgrade --release-version 2.8").fails(exitMisuse, "from 3.9 to 4.4")
		r.run("features upgrade").fails(exitMisuse, "give either")
	})
}
