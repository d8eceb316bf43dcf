// Package kafkaconfig reads Kafka's server.properties, and the properties of Kafka's clients, into
// the configurations of packages controller and broker.
//
// No key is passed over in silence. One that has no effect is listed, and a security setting that
// cannot be honoured is an error. docs/configuration.md lists the keys.
package kafkaconfig
