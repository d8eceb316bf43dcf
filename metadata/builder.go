package metadata

import (
	"errors"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Builder applies batches to an image, to make the next one. It is for one goroutine, but
// any number of builders may start from the same image.
type Builder struct {
	last *Image // what Image returned last
	next Image  // a copy of last, being edited

	edits      map[TopicID]*topicEdit
	recent     *topicEdit // consecutive records mostly concern one topic
	configured []string   // the keys of the resources whose configs were written
	valueKeys  []string   // of the values that were written
	packer     packer
	scratch    scratch
	err        error
}

// NewBuilder returns a builder that continues from an image.
func NewBuilder(from *Image) *Builder {
	b := new(Builder)
	b.continueFrom(from)
	return b
}

func (b *Builder) continueFrom(image *Image) {
	b.last = image
	b.next = *image
	b.next.generation = new(generation)
	b.edits, b.recent = nil, nil
	b.configured = nil
	b.valueKeys = nil
}

// Apply applies the batch that comes next in the log. It keeps no reference to the records.
//
// A batch that does not fit the state is an error. The builder then drops all that it applied
// since the last call of Image, and refuses further batches.
func (b *Builder) Apply(batch Batch) error {
	if err := b.checkOffset(batch.BaseOffset); err != nil {
		return err
	}
	for i, r := range batch.Records {
		if err := b.apply(r); err != nil {
			return b.fail(fmt.Errorf("at offset %d: %w", batch.BaseOffset+Offset(i), err))
		}
	}
	b.advance(batch, len(batch.Records))
	return nil
}

// ApplyBinary is [ParseBatch] and then [Builder.Apply], but faster, since it need not keep the records.
func (b *Builder) ApplyBinary(src []byte) (rest []byte, _ error) {
	if err := b.checkOffset(Offset((&kbin.Reader{Src: src}).Int64())); err != nil {
		return nil, err
	}
	records := 0
	header, rest, err := (&decoder{scratch: &b.scratch}).batch(src, func(r Record) error {
		records++
		return b.apply(r)
	})
	b.scratch = scratch{} // its records point into src, which the builder must not keep
	if err != nil {
		return nil, b.fail(err)
	}
	b.advance(header, records)
	return rest, nil
}

func (b *Builder) checkOffset(base Offset) error {
	if b.err == nil && base != b.next.next {
		return b.fail(fmt.Errorf("a batch at offset %d cannot follow offset %d", base, b.next.next-1))
	}
	return b.err
}

func (b *Builder) advance(batch Batch, records int) {
	b.next.next = batch.BaseOffset + Offset(records)
	b.next.epoch = batch.Epoch
	b.next.timestamp = batch.Time.UnixMilli()
}

func (b *Builder) fail(err error) error {
	b.continueFrom(b.last)
	b.err = err
	return err
}

// Image returns the state after the batches applied so far. The builder can go on afterwards.
func (b *Builder) Image() *Image {
	if b.next.next != b.last.next {
		b.freeze()
	}
	return b.last
}

// freeze turns the edits so far into an immutable image, and begins the next edit from it.
func (b *Builder) freeze() {
	image := b.next
	touched := make([]string, 0, len(b.edits))
	for _, edit := range b.edits {
		edit.trim()
		touched = append(touched, edit.topic.name)
	}
	image.recentChanges = b.last.recentChanges.extend(b.last.generation, changedNames{topics: touched, resources: b.configured, values: b.valueKeys})
	b.continueFrom(&image)
}

func (b *Builder) apply(r Record) error {
	if err := b.applyRecord(r); err != nil {
		return fmt.Errorf("cannot apply %s: %w", RecordText(r), err)
	}
	return nil
}

func (b *Builder) applyRecord(record Record) error {
	im, g := &b.next, b.next.generation
	switch r := record.(type) {
	case *PartitionChangeRecord:
		return b.changePartition(r)
	case *PartitionRecord:
		return b.putPartition(r)
	case *TopicRecord:
		return b.createTopic(r)
	case *RemoveTopicRecord:
		return b.removeTopic(r)
	case *ClearElrRecord:
		return b.clearELR(r)

	case *RegisterBrokerRecord:
		im.brokers.set(g, r.Broker, brokerOf(r))
	case *BrokerRegistrationChangeRecord:
		return b.changeBroker(r)
	case *FenceBrokerRecord:
		return b.changeBroker(&BrokerRegistrationChangeRecord{Broker: r.Broker, Epoch: r.Epoch, Fenced: SwitchOn})
	case *UnfenceBrokerRecord:
		return b.changeBroker(&BrokerRegistrationChangeRecord{Broker: r.Broker, Epoch: r.Epoch, Fenced: SwitchOff})
	case *UnregisterBrokerRecord:
		if _, err := b.broker(r.Broker, r.Epoch); err != nil {
			return err
		}
		im.brokers.delete(g, r.Broker)

	case *ConfigRecord:
		b.setConfig(r)
	case *FeatureLevelRecord:
		b.setFeature(r)
	case *ProducerIdsRecord:
		if r.Next <= im.producerIDs {
			return fmt.Errorf("producer ids below %d are already handed out", im.producerIDs)
		}
		im.producerIDs = r.Next

	case *AccessControlEntryRecord:
		return b.addACL(r)
	case *RemoveAccessControlEntryRecord:
		return b.removeACL(r)
	case *ClientQuotaRecord:
		b.setQuota(r)
	case *UserScramCredentialRecord:
		im.credentials.set(g, credentialKey(r.User, r.Mechanism), new(r.clone()))
	case *RemoveUserScramCredentialRecord:
		im.credentials.delete(g, credentialKey(r.User, r.Mechanism))
	case *DelegationTokenRecord:
		im.tokens.set(g, r.TokenID, r.clone())
	case *RemoveDelegationTokenRecord:
		im.tokens.delete(g, r.TokenID)

	case *RegisterControllerRecord:
		im.controllers.set(g, r.Controller, r.clone())
	case *UnregisterControllerRecord:
		im.controllers.delete(g, r.Controller)
	case *KRaftVersionRecord:
		im.kraftVersion = r.Version
	case *VotersRecord:
		im.voters = cloneVoters(r.Voters)

	case *FormatRecord:
		im.format = max(im.format, r.Version)
	case *ValueRecord:
		b.putValue(r)
	case *RemoveValueRecord:
		b.removeValue(r)

	case *AbortTransactionRecord:
		// A transaction's records are applied as they come, which is right for all that complete.
		return errors.New("aborted transactions are not supported")
	}
	return nil // the remaining types mark a place in the log, and change no state
}

func (b *Builder) broker(id NodeID, epoch BrokerEpoch) (Broker, error) {
	broker, ok := b.next.Broker(id)
	switch {
	case !ok:
		return broker, errors.New("no such broker")
	case broker.Epoch != epoch:
		return broker, fmt.Errorf("the broker's epoch is %d", broker.Epoch)
	}
	return broker, nil
}

func (b *Builder) changeBroker(r *BrokerRegistrationChangeRecord) error {
	broker, err := b.broker(r.Broker, r.Epoch)
	if err != nil {
		return err
	}
	broker.Fenced = r.Fenced.applyTo(broker.Fenced)
	broker.InControlledShutdown = r.InControlledShutdown.applyTo(broker.InControlledShutdown)
	if r.Directories.Len() > 0 {
		broker.Directories = r.Directories
	}
	if r.Cordoned.Set {
		broker.Cordoned = r.Cordoned
	}
	b.next.brokers.set(b.next.generation, r.Broker, &broker)
	return nil
}

func (b *Builder) setFeature(r *FeatureLevelRecord) {
	if r.Level == 0 {
		b.next.features.delete(b.next.generation, r.Name)
	} else {
		b.next.features.set(b.next.generation, r.Name, r.Level)
	}
	b.next.format = max(b.next.format, b.next.formatOfLevel())
}

func (b *Builder) setConfig(r *ConfigRecord) {
	key := r.Resource.key()
	b.configured = append(b.configured, key)
	configs, _ := b.next.configs.get(key)
	if r.Value.Set {
		configs.set(b.next.generation, r.Name, r.Value.Value)
	} else {
		configs.delete(b.next.generation, r.Name)
	}
	if configs.items.Len() == 0 {
		b.next.configs.delete(b.next.generation, key)
	} else {
		b.next.configs.set(b.next.generation, key, configs)
	}
}

func (b *Builder) setQuota(r *ClientQuotaRecord) {
	key := quotaKey(r.Entity)
	old, _ := b.next.quotas.get(key)
	limits := map[string]float64{}
	maps.Copy(limits, old.Values) // an entity has at most four
	limits[r.Key] = r.Value
	if r.Remove {
		delete(limits, r.Key)
	}
	if len(limits) == 0 {
		b.next.quotas.delete(b.next.generation, key)
	} else {
		b.next.quotas.set(b.next.generation, key, Quota{sortedEntity(r.Entity), limits})
	}
}

func (b *Builder) addACL(r *AccessControlEntryRecord) error {
	if _, taken := b.next.aclKeys.get(string(r.ID[:])); taken {
		return errors.New("that id is taken")
	}
	key := aclKey(r)
	b.next.aclKeys.set(b.next.generation, string(r.ID[:]), key)
	entry := *r
	b.next.acls.set(b.next.generation, key, &entry)
	b.next.aclIndex.set(b.next.generation, aclIndexKey(r), &entry)
	return nil
}

func (b *Builder) removeACL(r *RemoveAccessControlEntryRecord) error {
	key, ok := b.next.aclKeys.get(string(r.ID[:]))
	if !ok {
		return errors.New("no such ACL")
	}
	b.next.aclKeys.delete(b.next.generation, string(r.ID[:]))
	entry, _ := b.next.acls.get(key)
	b.next.aclIndex.delete(b.next.generation, aclIndexKey(entry))
	b.next.acls.delete(b.next.generation, key)
	return nil
}
