package draw

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// longTransaction is as long as Kafka allows, so that no transaction times out during a run.
const longTransaction = 900_000

// transactional is the attribute of a batch that belongs to a transaction.
const transactional = 0x10

// Producer ids that no broker hands out during a run.
const (
	idempotentProducer = 1 << 40
	unknownProducer    = 1 << 41
)

// producer is what a coordinator last said about a transactional id.
type producer struct {
	transactionalID string
	id              int64
	epoch           int16
}

// TransactionalIDs returns those that the client uses.
func (c *Client) TransactionalIDs() []string { return []string{c.Name + "-t", c.Name + "-u"} }

func (c *Client) initialized(req *kmsg.InitProducerIDRequest, resp *kmsg.InitProducerIDResponse) {
	switch {
	case req.TransactionalID == nil:
	case resp.ErrorCode == 0:
		c.producers[*req.TransactionalID] = producer{*req.TransactionalID, resp.ProducerID, resp.ProducerEpoch}
	case resp.ErrorCode == kerr.ConcurrentTransactions.Code:
		c.next = req
	}
}

func (c *Client) ended(req *kmsg.EndTxnRequest, resp *kmsg.EndTxnResponse) {
	if resp.ErrorCode == 0 && req.Version >= 5 {
		c.producers[req.TransactionalID] = producer{req.TransactionalID, resp.ProducerID, resp.ProducerEpoch}
	}
}

// produced notes the sequence numbers that a transactional producer has used up.
func (c *Client) produced(req *kmsg.ProduceRequest, resp *kmsg.ProduceResponse) {
	for _, sent := range req.Topics[0].Partitions {
		var b kmsg.RecordBatch
		if b.ReadFrom(sent.Records) != nil || b.Attributes&transactional == 0 {
			continue
		}
		for _, answer := range resp.Topics[0].Partitions {
			if answer.Partition == sent.Partition && answer.ErrorCode == 0 {
				key := sequenceKey{req.Topics[0].Topic, sent.Partition, b.ProducerID, b.ProducerEpoch}
				c.sequences[key] = max(c.sequences[key], b.FirstSequence+b.NumRecords)
			}
		}
	}
}

func (c *Client) transactedIn(topic string, partition int32) bool {
	for key := range c.sequences {
		if key.topic == topic && key.partition == partition && key.producer != idempotentProducer {
			return true
		}
	}
	return false
}

func (d clientDrawer) transactionalID() string {
	own := d.TransactionalIDs()
	return rarely(d.drawer, 25, rarely(d.drawer, 5, own[0], own[1]), "", "absent")
}

// transactor mostly is an id's present producer.
func (d clientDrawer) transactor() producer {
	id := d.transactionalID()
	p, known := d.producers[id]
	if !known {
		p = producer{transactionalID: id, id: unknownProducer}
	}
	p.id = rarely(d.drawer, 25, p.id, unknownProducer)
	p.epoch = rarely(d.drawer, 10, p.epoch, max(p.epoch-1, 0), max(p.epoch-1, 0), max(p.epoch-2, 0), p.epoch+1)
	return p
}

func (d clientDrawer) producerID(int16) kmsg.Request {
	if d.oneIn(6) {
		return &kmsg.InitProducerIDRequest{ProducerID: oneOf[int64](d.drawer, -1, -1, 5), ProducerEpoch: oneOf[int16](d.drawer, -1, -1, 0)}
	}
	p := d.transactor()
	if d.oneIn(2) { // it has started again
		p.id = -1
		p.epoch = -1
	}
	if p.transactionalID == "absent" {
		p.transactionalID = ""
	}
	return &kmsg.InitProducerIDRequest{
		TransactionalID: &p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch,
		TransactionTimeoutMillis: rarely[int32](d.drawer, 12, longTransaction, 0, -1, longTransaction+1),
	}
}

// enlist makes a batch part of a transaction. It may be a retry, or leave a gap.
func (d clientDrawer) enlist(b *kmsg.RecordBatch, p producer, topic string, partition int32) {
	b.Attributes |= transactional
	b.ProducerID = p.id
	b.ProducerEpoch = p.epoch
	b.FirstSequence = rarely(d.drawer, 8, d.sequences[sequenceKey{topic, partition, p.id, p.epoch}], 0, d.Int32N(6))
}

// partitionAddition fills in the fields of the clients' versions and those of the brokers'.
func (d clientDrawer) partitionAddition(int16) kmsg.Request {
	p := d.transactor()
	topic := kmsg.AddPartitionsToTxnRequestTopic{Topic: d.topic(), Partitions: d.partitions()}
	return &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{topic},
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, VerifyOnly: d.oneIn(3),
			Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{kmsg.AddPartitionsToTxnRequestTransactionTopic(topic)},
		}},
	}
}

func (d clientDrawer) offsetAddition(int16) kmsg.Request {
	p := d.transactor()
	return &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, Group: d.group()}
}

func (d clientDrawer) transactionalCommit(version int16) kmsg.Request {
	p := d.transactor()
	plain := d.commit(version).(*kmsg.OffsetCommitRequest)
	topic := kmsg.TxnOffsetCommitRequestTopic{Topic: plain.Topics[0].Topic, TopicID: plain.Topics[0].TopicID}
	for _, offset := range plain.Topics[0].Partitions {
		topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
			Partition: offset.Partition, Offset: offset.Offset, LeaderEpoch: offset.LeaderEpoch, Metadata: offset.Metadata,
		})
	}
	return &kmsg.TxnOffsetCommitRequest{
		TransactionalID: p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch,
		Group: plain.Group, Generation: plain.Generation, MemberID: plain.MemberID, InstanceID: plain.InstanceID,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{topic},
	}
}

func (d clientDrawer) end(int16) kmsg.Request {
	p := d.transactor()
	return &kmsg.EndTxnRequest{TransactionalID: p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: d.oneIn(2)}
}

// markers is for a producer that has no coordinator. For any other, the audit would rightly object to it.
func (d clientDrawer) markers(int16) kmsg.Request {
	return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: idempotentProducer, ProducerEpoch: d.idempotentEpoch(), Committed: d.oneIn(2),
		CoordinatorEpoch: d.Int32N(3), TransactionVersion: oneOf[int8](d.drawer, 0, 1, 2),
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: d.topic(), Partitions: d.partitions()}},
	}}}
}

func (d clientDrawer) producerDescription(int16) kmsg.Request {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: d.topic(), Partitions: d.partitions()}}}
}

func (d clientDrawer) transactionDescription(int16) kmsg.Request {
	return &kmsg.DescribeTransactionsRequest{TransactionalIDs: several(d.drawer, d.transactionalID)}
}

func (d clientDrawer) transactionList(int16) kmsg.Request {
	return &kmsg.ListTransactionsRequest{
		StateFilters:         oneOf(d.drawer, nil, nil, []string{"Ongoing"}, []string{"Empty", "CompleteAbort", "ongoing"}, []string{"odd"}),
		ProducerIDFilters:    rarely(d.drawer, 3, nil, []int64{d.transactor().id}),
		DurationFilterMillis: rarely[int64](d.drawer, 3, -1, longTransaction),
	}
}
