package main

import (
	"fmt"
	"testing"
)

func TestBrowsingTheTree(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("topics create t --replica-assignment 2:1").succeeds()
		r.stop(2)
		r.run("zk ls").prints("admin\nbrokers\ncluster\nconfig\nconsumers\ncontroller\ncontroller_epoch\nkafka-acl\nkafka-acl-extended\n")
		r.run("zk ls /brokers/ids/ --json").printsJSON(`["1", "3", "4"]`)
		r.run("zk ls -R /brokers/topics").prints(`
/brokers/topics/t
/brokers/topics/t/partitions
/brokers/topics/t/partitions/0
/brokers/topics/t/partitions/0/state
`)
		r.run("zk ls /controller").prints("")
		r.run("zk ls /consumers").prints("")
		r.run("zk get /brokers/topics/t").prints(`{"partitions":{"0":[2,1]},"version":1}` + "\n")
		r.run("zk get brokers/topics/t/partitions/0/state --json").printsJSON(`{"version": 1, "leader": 1, "leader_epoch": 1, "isr": [1]}`)
		r.run("zk get /controller").succeeds(`"brokerid":100`)
		r.run("zk get /controller_epoch").prints(fmt.Sprintln(r.node.Image().Epoch()))
		r.run("zk get /cluster/id").succeeds(`"id":"test"`)
		r.run("zk get /brokers --json").printsJSON("null")
		r.run("zk get /brokers/ids/2").fails(exitFailed, `there is no node "/brokers/ids/2"`)
	})
}

func TestConsumersInTheTree(t *testing.T) {
	t.Parallel()
	c, client := clusterWithGroup(t)
	member, _ := client.GroupMetadata()
	for _, addr := range []string{c.Addrs()[0], c.ControllerAddrs()[0]} {
		gokraft(t, "zk", "get", "/consumers/billing/offsets/orders/0", "--bootstrap", addr).prints("1\n")
		gokraft(t, "zk", "get", "/consumers/billing/owners/orders/1", "--bootstrap", addr).prints(member + "\n")
		gokraft(t, "zk", "get", "/consumers/billing/ids/"+member, "--bootstrap", addr).succeeds(`"subscription":{"orders":1}`)
		gokraft(t, "zk", "ls", "-R", "--bootstrap", addr).succeeds("/consumers/billing/offsets/orders/0\n", "/brokers/ids/3\n")
	}
}
