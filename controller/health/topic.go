package health

import (
	"fmt"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

func (c *checker) checkTopic(topic metadata.Topic) {
	subject := metadata.TopicResource(topic.Name())
	minISR := int(configs.Number(c.configs.Topic(topic.Name(), configs.MinISR)))
	stateless := configs.IsTrue(c.configs.Topic(topic.Name(), configs.Stateless))
	if stateless {
		minISR = 1 // A stateless topic takes no writes that could be refused.
	}

	var inOrder []problem
	concerned := map[problem][]metadata.PartitionID{}
	for p := range topic.Partitions() {
		for _, found := range [...]problem{c.replication(p, minISR), c.stuckMove(p), redundancy(p, minISR), c.rackSpread(p)} {
			if found.kind == "" {
				continue
			}
			if concerned[found] == nil {
				inOrder = append(inOrder, found)
			}
			concerned[found] = append(concerned[found], p.ID)
		}
	}
	for _, found := range inOrder {
		c.report(subject, found, concerned[found]...)
	}

	if own, _ := c.image.Config(subject, configs.Unclean); configs.IsTrue(own) && !stateless {
		c.report(subject, problem{Warning, UncleanElection, uncleanRisk, "set " + configs.Unclean + "=false, unless the topic can bear the loss"})
	}
}

// replication advises starting brokers, unless one that is missing runs already and has lost its replica.
func (c *checker) replication(p metadata.Partition, minISR int) problem {
	found := replication(p, minISR)
	for id := range p.Replicas.Minus(p.ISR).All() {
		if found.kind != "" && c.hasLostReplica(id, p) {
			found.remedy = fmt.Sprintf("broker %d runs, but the log directory with its replica has failed: %s", id, repairDirectory)
		}
	}
	return found
}

func replication(p metadata.Partition, minISR int) problem {
	switch {
	case p.Leader == metadata.NoLeader:
		return problem{
			Error, Offline, "no leader, so nothing can be read or written",
			"start the brokers that hold the replicas; an unclean election is the last resort, as it can lose acknowledged records",
		}
	case p.ISR.Len() < isr.EffectiveMinISR(minISR, p.Replicas.Len()):
		return problem{
			Error, UnderMinISR, fmt.Sprintf("fewer replicas are in sync than %s (%d), so writes with acks=all are refused", configs.MinISR, minISR),
			"start the brokers that are missing from the ISR, or find out why they lag",
		}
	case p.ISR.Len() < p.Replicas.Len()-p.Adding.Len():
		return problem{
			Warning, UnderReplicated, "some replicas are out of sync",
			"start the brokers that are missing from the ISR, or reassign their replicas if they are gone for good",
		}
	}
	return problem{}
}

// stuckMove reports a move that cannot go on. It looks first for the causes that will not pass by themselves.
func (c *checker) stuckMove(p metadata.Partition) (found problem) {
	waitingFor := isr.WaitingFor(p)
	if waitingFor.Minus(p.Removing) != waitingFor {
		return problem{
			Error, StuckReassignment, "the move can never complete: it was given a new target, and now both adds and removes a replica",
			"cancel it, and start it again",
		}
	}
	for id := range waitingFor.All() {
		switch b, registered := c.image.Broker(id); {
		case !registered:
			return problem{
				Error, StuckReassignment, fmt.Sprintf("the move waits for broker %d, which is not registered", id),
				"cancel it, and move to other brokers",
			}
		case b.Fenced:
			found = problem{Warning, StuckReassignment, fmt.Sprintf("the move waits for broker %d, which is fenced", id), "start that broker, or cancel the move"}
		case !b.Online(p.Directory(id)):
			found = problem{
				Warning, StuckReassignment, fmt.Sprintf("the move waits for broker %d, whose directory has failed", id),
				"repair the disk and restart that broker, or cancel the move",
			}
		}
	}
	return found
}

// redundancy, like rackSpread, judges a moving partition by where it is going: the remedy may be under way.
func redundancy(p metadata.Partition, minISR int) problem {
	switch replicas := p.Replicas.Minus(p.Removing).Len(); {
	case replicas == 1:
		return problem{Warning, SingleReplica, "the replication factor is 1, so a partition fails with its broker or disk", "reassign to 3 replicas"}
	case minISR >= replicas:
		return problem{
			Warning, NoSpareReplica,
			fmt.Sprintf("%s is %d with a replication factor of %d, so restarting one broker stops writes with acks=all", configs.MinISR, minISR, replicas),
			"keep " + configs.MinISR + " below the replication factor, such as 2 of 3",
		}
	}
	return problem{}
}

func (c *checker) rackSpread(p metadata.Partition) problem {
	replicas := p.Replicas.Minus(p.Removing)
	if !c.severalRacks || replicas.Len() < 2 {
		return problem{}
	}
	first, _ := c.image.Broker(replicas.At(0))
	for id := range replicas.All() {
		if b, _ := c.image.Broker(id); b.Rack == "" || b.Rack != first.Rack {
			return problem{}
		}
	}
	return problem{Warning, SingleRack, fmt.Sprintf("all replicas are in rack %q, and fail with it", first.Rack), "reassign a replica to another rack"}
}
