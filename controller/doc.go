// Package controller embeds a Kafka-style metadata quorum in a Go program.
//
// [Open] starts one [Node] of the quorum. The nodes elect an active controller, which keeps
// track of brokers, creates topics, and elects a new leader for each partition whose broker
// fails. Every decision goes through a Raft log and is applied, on every node, to a
// [metadata.Image].
//
// A [Client] makes changes and reads the state. It comes from [Node.Client] or, in another
// process, from [Dial]. A service takes part as a broker through package
// [github.com/gokraft/gokraft/controller/broker].
//
// # Errors
//
// A refusal carries one of Kafka's error codes, to be matched with errors.Is against the values
// of franz-go's kerr package, and a message that names the cause. Three errors say how far a call got:
//
//   - [ErrOutcomeUnknown]: the change may or may not take effect. Check for this first, since it can come with the next.
//   - [ErrNoQuorum]: the context ended while no active controller could be reached.
//   - [ErrClosed]: the node or client was closed.
package controller
