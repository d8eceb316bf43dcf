// Package metadata is the state of a Kafka cluster, and the records that change it.
//
// A [Record] is one small fact: a broker registered, a partition has a new leader. Records
// travel in a [Batch], byte for byte as Apache Kafka writes them to its metadata log. A
// [Builder] applies batches in order and yields an [Image], the whole state at one offset.
// A [Delta] tells what differs between two images.
//
// An Image never changes, and neither does anything obtained from it, so any number of
// goroutines may read it without a lock. It shares with its predecessor all that the
// records in between did not touch.
//
// The package has no clock, network or disk.
package metadata
