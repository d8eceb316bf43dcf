// Package kafkadir reads and writes the directories of Apache Kafka's own controllers. [Import] founds a
// quorum from them, [Export] hands a cluster back, and [ReadHistory] and [ReadState] only look.
//
// Brokers keep running through a move, so the new controllers must go on from exactly where the old ones
// stopped. Two things would break that, and most of this package guards against them:
//
//   - A log that lacks committed records. A broker that has them halts. So a move takes the furthest log among
//     a majority of the voters, as an election would (voters.go), and refuses a copy that is short (short.go).
//   - Old controllers that start again, and write a second history. So the new ones begin at a far later
//     epoch, and brokers pass over the old (move.go). No controller may run during a move (stopped.go).
//
// The reader finds the files (directory.go), cuts a segment into batches (segment.go), and applies those to
// a checkpoint (replay.go, transactions.go). It never writes to Kafka's files.
package kafkadir
