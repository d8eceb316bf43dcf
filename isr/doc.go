// Package isr holds Kafka's rules for who leads a partition and who is in sync with the
// leader, as pure functions: no clock, lock, disk or network.
//
// [Elect] is the controller's side. Every change to a partition passes through it, and it
// says why it chose as it did.
package isr
