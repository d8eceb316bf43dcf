// Package configs is the catalog of what can be set in a cluster: the configs of topics, brokers, groups and client
// metrics, and the levels of features. It stores nothing. The values are in the metadata image, and package decide changes them.
//
// Each config has a [Definition], with its name, its default, and the [Kind] of value that it allows. [Check]
// tests a value against its definition, and [TopicChange], [CheckGroup] and [CheckClientMetrics] test all of a resource's.
// A config can be set on a topic, on a broker, on the
// cluster and in a node's own configuration, and a [Resolver] finds the setting that wins. The controller
// itself acts on only [MinISR], [Unclean], [Stateless] and [Balance], and keeps the others for the brokers.
//
// A feature (KIP-584) has one level for the whole cluster, which every node must support. [SupportedFeatures]
// lists the levels that this controller supports, and [AllowsLevel] tests a level against a node's list.
package configs
