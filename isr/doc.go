// Package isr holds Kafka's rules for who leads a partition and who is in sync with the
// leader, as pure functions and state machines: no clock, lock, disk or network.
//
//   - [Elect] is the controller's side. Every change to a partition passes through it, and it
//     says why it chose as it did.
//   - [Tracker] is the leader's side: its followers' progress, the high watermark, the verdict
//     on a write with acks=all, and proposals to change the ISR.
//   - [Epochs] is every replica's: it finds where a returning follower's log parted from the leader's.
package isr
