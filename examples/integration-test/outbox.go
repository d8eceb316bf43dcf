// Package outbox is an ordinary piece of a service, and its test shows how to try such code against broker failures.
//
// A service writes each event into an outbox table, in the transaction that caused it. A publisher
// copies the rows to Kafka, and removes each one only when Kafka has acknowledged it.
package outbox

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Event is one row.
type Event struct{ Key, Payload string }

// Outbox stands in for the table.
type Outbox struct{ Pending []Event }

// Publish sends the pending events in order. After an error the rest are still pending.
//
// When an acknowledgement is lost the client sends the record again. It is idempotence, which is
// on by default, that keeps the broker from storing it twice.
func (o *Outbox) Publish(ctx context.Context, client *kgo.Client, topic string) error {
	for len(o.Pending) > 0 {
		event := o.Pending[0]
		record := &kgo.Record{Topic: topic, Key: []byte(event.Key), Value: []byte(event.Payload)}
		if err := client.ProduceSync(ctx, record).FirstErr(); err != nil {
			return fmt.Errorf("publishing %q: %w", event.Key, err)
		}
		o.Pending = o.Pending[1:]
	}
	return nil
}
