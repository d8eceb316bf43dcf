// IncrementalAlterConfigs (KIP-339) edits single configs of a topic, a broker, the cluster, a group or a subscription
// to client metrics. The older AlterConfigs (KIP-133) replaces all of a resource's configs. A resource gets all of its edits, or none.
//
// The checks for each resource, in order:
//  1. It is one of those (UNSUPPORTED_VERSION), and occurs once in the request (INVALID_REQUEST).
//  2. Each edit names its config once, with a known operation and the value that this needs (INVALID_REQUEST).
//     It appends to or subtracts from only a topic's or broker's lists, is not too long, and keeps the rules for
//     gokraft.stateless, min.insync.replicas and cordoned.log.dirs (INVALID_CONFIG). A known broker config gets a
//     valid value (INVALID_REQUEST). Every voter knows gokraft.balance, if that is set (UNSUPPORTED_VERSION).
//  3. A broker's name is a node id (INVALID_REQUEST), and that node exists (BROKER_ID_NOT_REGISTERED).
//  4. A topic has a name (INVALID_REQUEST) that is legal (INVALID_TOPIC_EXCEPTION), its configs are valid
//     together (INVALID_CONFIG), and it exists (UNKNOWN_TOPIC_OR_PARTITION).
//  5. A group or a subscription has a name (INVALID_REQUEST), and its configs are valid together (INVALID_CONFIG, but
//     INVALID_REQUEST for a subscription's unknown config or interval). It need not exist.

package decide

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

type (
	resourceEdit = kmsg.IncrementalAlterConfigsRequestResource
	configEdit   = kmsg.IncrementalAlterConfigsRequestResourceConfig
)

func resourceOf(edit resourceEdit) metadata.Resource {
	return metadata.Resource{Type: edit.ResourceType, Name: edit.ResourceName}
}

func (d *draft) alterConfigs(req *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	d.validateOnly = req.ValidateOnly
	twice := repeated(req.Resources, resourceOf)
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	var names []string
	for edit := range withinLimits(d, req.Resources) {
		resource := resourceOf(edit)
		err := d.alterResource(resource, edit.Configs, twice[resource])
		if err == nil {
			names = append(names, resource.String())
		}
		result := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: resource.Type, ResourceName: resource.Name}
		result.ErrorCode, result.ErrorMessage = d.messages.Fields(err)
		resp.Resources = append(resp.Resources, result)
	}
	d.setCause("configure", names)
	return resp
}

// replaceConfigs serves the older request, which deletes every key that it leaves out.
func (d *draft) replaceConfigs(req *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	incremental := kmsg.IncrementalAlterConfigsRequest{ValidateOnly: req.ValidateOnly}
	seen := map[metadata.Resource]bool{}
	for r := range withinLimits(d, req.Resources) {
		edit := resourceEdit{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		var omitted map[string]string
		if !seen[resourceOf(edit)] { // a resource that is named twice is refused, whatever its edits
			omitted = d.Image.Configs(resourceOf(edit))
		}
		seen[resourceOf(edit)] = true
		if !d.spend(stepsPerLookup * (len(r.Configs) + len(omitted))) {
			break
		}
		for _, config := range r.Configs {
			edit.Configs = append(edit.Configs, configEdit{Name: config.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: config.Value})
			delete(omitted, config.Name)
		}
		delete(omitted, configs.Stateless) // it is fixed at creation, and Kafka's tools do not know it
		for _, name := range slices.Sorted(maps.Keys(omitted)) {
			edit.Configs = append(edit.Configs, configEdit{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete})
		}
		incremental.Resources = append(incremental.Resources, edit)
	}
	resp := kmsg.NewPtrAlterConfigsResponse()
	for _, result := range d.alterConfigs(&incremental).Resources {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource(result))
	}
	return resp
}

func (d *draft) alterResource(resource metadata.Resource, edits []configEdit, twice bool) error {
	isBroker := resource.Type == kmsg.ConfigResourceTypeBroker
	switch {
	case !configs.HasConfigs(resource.Type):
		return protocol.Errorf(kerr.UnsupportedVersion, "only topics, brokers, groups and client metrics have configs here, not %v", resource)
	case twice:
		return protocol.Errorf(kerr.InvalidRequest, "%v is named twice in the request", resource)
	case !d.spend(stepsPerLookup * (1 + len(edits))):
		return errTooMuchWork()
	}
	values := map[string]string{}
	if !isBroker { // a broker's configs are not checked together, and it can have any number
		maps.Copy(values, d.Image.Configs(resource))
	}
	sameKey := repeated(edits, func(edit configEdit) string { return edit.Name })
	var records []metadata.Record
	for _, edit := range edits {
		if sameKey[edit.Name] {
			return protocol.Errorf(kerr.InvalidRequest, "%q is named twice for %v", edit.Name, resource)
		}
		text, wasSet := d.Image.Config(resource, edit.Name)
		old := metadata.Optional[string]{Value: text, Set: wasSet}
		if edit.Op != kmsg.IncrementalAlterConfigOpSet && edit.Value != nil && !d.spend(len(text)+len(*edit.Value)) {
			return errTooMuchWork() // appending and subtracting look up every element
		}
		value, err := editedValue(resource, edit, old)
		if err == nil {
			err = d.checkEdit(resource, edit.Name, old, value)
		}
		if err != nil {
			return err
		}
		delete(values, edit.Name)
		if value.Set {
			values[edit.Name] = value.Value
		}
		// Brokers reload files such as key stores when a config is written, even unchanged.
		if value != old || isBroker {
			records = append(records, &metadata.ConfigRecord{Resource: resource, Name: edit.Name, Value: value})
			records = append(records, d.clearELRIfNeeded(resource, edit.Name)...)
		}
	}
	if err := d.checkResource(resource, values); err != nil {
		return err
	}
	d.add(records...)
	return nil
}

// clearELRIfNeeded clears the ELR when min ISR is written. A lower minimum lets the high watermark
// move on without the eligible replicas, which then no longer hold all that was acknowledged.
func (d *draft) clearELRIfNeeded(resource metadata.Resource, name string) []metadata.Record {
	if name != configs.MinISR || !d.elrEnabled() {
		return nil
	}
	return []metadata.Record{&metadata.ClearElrRecord{Topic: resource.Name}} // the cluster's name is empty, which here means all topics
}

func editedValue(resource metadata.Resource, edit configEdit, old metadata.Optional[string]) (metadata.Optional[string], error) {
	switch {
	case edit.Op == kmsg.IncrementalAlterConfigOpDelete:
		return metadata.Optional[string]{}, nil
	case edit.Op < kmsg.IncrementalAlterConfigOpSet || edit.Op > kmsg.IncrementalAlterConfigOpSubtract:
		return old, protocol.Errorf(kerr.InvalidRequest, "operation %d on %q is unknown", edit.Op, edit.Name)
	case edit.Value == nil:
		return old, protocol.Errorf(kerr.InvalidRequest, "%q has no value: give one, or delete the config", edit.Name)
	case edit.Op == kmsg.IncrementalAlterConfigOpSet:
		return metadata.Some(*edit.Value), nil
	case resource.Type != kmsg.ConfigResourceTypeTopic && resource.Type != kmsg.ConfigResourceTypeBroker:
		// Kafka's controller does not know which of these are lists.
		return old, protocol.Errorf(kerr.InvalidConfig, "the configs of %v can only be set or deleted", resource)
	}
	definition, _ := configs.Lookup(resource.Type, edit.Name)
	if definition.Kind.Type != kmsg.ConfigTypeList {
		return old, protocol.Errorf(kerr.InvalidConfig, "%q is not a list, so it can only be set or deleted", edit.Name)
	}
	if err := checkValueLength(edit.Name, *edit.Value); err != nil {
		return old, err
	}
	elements := configs.SplitList(old.Or(definition.Default))
	if edit.Op == kmsg.IncrementalAlterConfigOpAppend {
		elements = appendMissing(elements, configs.SplitList(*edit.Value))
	} else {
		elements = subtract(elements, configs.SplitList(*edit.Value))
	}
	return metadata.Some(strings.Join(elements, ",")), nil
}

func appendMissing(elements, more []string) []string {
	present := map[string]bool{}
	for _, element := range elements {
		present[element] = true
	}
	for _, element := range more {
		if !present[element] {
			present[element] = true
			elements = append(elements, element)
		}
	}
	return elements
}

// subtract removes the first occurrence of an element for each time that it is named.
func subtract(elements, named []string) (kept []string) {
	toRemove := map[string]int{}
	for _, element := range named {
		toRemove[element]++
	}
	for _, element := range elements {
		if toRemove[element] > 0 {
			toRemove[element]--
		} else {
			kept = append(kept, element)
		}
	}
	return kept
}

func checkValueLength(name, value string) error {
	if length := max(len(name), len(value)); length > math.MaxInt16 {
		return protocol.Errorf(kerr.InvalidConfig, "%.100q takes %d bytes; the limit is %d", name, length, math.MaxInt16)
	}
	return nil
}

func (d *draft) checkEdit(resource metadata.Resource, name string, old, value metadata.Optional[string]) error {
	if err := checkValueLength(name, value.Value); err != nil {
		return err
	}
	if resource.Type == kmsg.ConfigResourceTypeTopic {
		if name == configs.Stateless && configs.IsTrue(old.Value) != configs.IsTrue(value.Value) {
			return protocol.Errorf(kerr.InvalidConfig, "%s is fixed when a topic is created", name)
		}
		if name == configs.Balance && value.Set && value != old {
			return d.checkVotersBalance()
		}
		return nil
	}
	if resource.Type != kmsg.ConfigResourceTypeBroker {
		return nil
	}
	if name == "cordoned.log.dirs" && d.level() < configs.LevelOfCordons {
		return d.errNeedsLevel(kerr.InvalidConfig, name, configs.LevelOfCordons)
	}
	// The ELR is safe only if the controller and every leader use the same minimum.
	if name == configs.MinISR && d.elrEnabled() && (resource != metadata.ClusterResource() || !value.Set) {
		return protocol.Errorf(kerr.InvalidConfig, "while eligible leader replicas are on, %s must be set for the whole cluster, and not for one broker", name)
	}
	// Unknown names are accepted, as in Kafka: they may belong to a listener or a plugin.
	if _, known := configs.Lookup(resource.Type, name); known && value.Set {
		if err := configs.Check(resource.Type, name, value.Value); err != nil {
			return protocol.Errorf(kerr.InvalidRequest, "%v", err)
		}
	}
	return nil
}

func (d *draft) checkResource(resource metadata.Resource, values map[string]string) error {
	if resource.Type == kmsg.ConfigResourceTypeBroker {
		return d.checkNodeName(resource)
	}
	if resource.Type != kmsg.ConfigResourceTypeTopic {
		return d.checkClientConfigs(resource, values)
	}
	if resource.Name == "" {
		return protocol.Errorf(kerr.InvalidRequest, "the topic has no name; defaults for all topics are set on the cluster")
	}
	if err := protocol.CheckTopicName(resource.Name); err != nil {
		return err
	}
	if err := d.checkTopicConfigs(d.Image.Configs(resource), values); err != nil {
		return err
	}
	_, err := d.topicByName(resource.Name)
	return err
}

func (d *draft) checkTopicConfigs(before, after map[string]string) error {
	for _, value := range after {
		d.spend(stepsPerLookup + len(value)/parsedBytesPerStep)
	}
	if err := d.overrun(); err != nil {
		return err
	}
	if err := (configs.TopicChange{Before: before, After: after, OnKafka39: d.onKafka39}).Check(); err != nil {
		return protocol.Errorf(kerr.InvalidConfig, "%v", err)
	}
	return nil
}

// onKafka39 looks at the brokers once for a whole request.
func (d *draft) onKafka39() bool {
	if !d.kafka39.Set {
		d.kafka39 = metadata.Some(configs.RunsKafka39(d.Image))
	}
	return d.kafka39.Value
}

// checkClientConfigs is for a group, and for a subscription to client metrics.
func (d *draft) checkClientConfigs(resource metadata.Resource, values map[string]string) error {
	if resource.Name == "" || len(resource.Name) > math.MaxInt16 {
		return protocol.Errorf(kerr.InvalidRequest, "a group or a subscription needs a name of 1 to %d bytes", math.MaxInt16)
	}
	for _, value := range values {
		d.spend(stepsPerLookup + len(value))
	}
	d.spend(stepsPerPatternByte * len(values[configs.ClientMatch]))
	if err := d.overrun(); err != nil {
		return err
	}
	var err error
	code := kerr.InvalidConfig
	if resource.Type == kmsg.ConfigResourceTypeGroupConfig {
		err = configs.CheckGroup(values, d.Settings.Static)
	} else {
		code, err = configs.CheckClientMetrics(values)
	}
	if err != nil {
		return protocol.Errorf(code, "%v", err)
	}
	return nil
}

func (d *draft) checkNodeName(resource metadata.Resource) error {
	if resource == metadata.ClusterResource() {
		return nil
	}
	parsed, err := strconv.ParseUint(resource.Name, 10, 31)
	id := metadata.NodeID(parsed)
	if err != nil || resource != metadata.BrokerResource(id) { // a config under "01" would be stored, but never found for node 1
		return protocol.Errorf(kerr.InvalidRequest, "%q is not a node id", resource.Name)
	}
	_, isBroker := d.Image.Broker(id)
	if !isBroker && !d.Image.ControllerRegistered(id) && !slices.ContainsFunc(d.Image.Voters(), func(v metadata.Voter) bool { return v.ID == id }) {
		return protocol.Errorf(kerr.BrokerIDNotRegistered, "there is no broker or controller %d", id)
	}
	return nil
}
