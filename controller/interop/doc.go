// Package interop tests gokraft against other people's programs: Kafka clients, and Apache Kafka's
// own tools, brokers and controller. It is a module of its own so that nobody who imports gokraft
// depends on them.
//
// The tests need a JDK, mvn, kcat and chromium. One that lacks its program is skipped or, if CI is set, fails.
package interop
