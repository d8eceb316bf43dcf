package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Entity is whom a quota is for. It has a name for "user", "client-id" or both, or for "ip". A nil name is the default for that kind.
type Entity map[string]*string

func (e Entity) String() string {
	var parts []string
	for _, kind := range slices.Backward(slices.Sorted(maps.Keys(e))) {
		if e[kind] == nil {
			parts = append(parts, "default "+kind)
		} else {
			parts = append(parts, kind+" "+strconv.Quote(*e[kind]))
		}
	}
	return strings.Join(parts, " with ")
}

// Quota is one limit on one entity.
type Quota struct {
	Entity Entity  `json:"entity"`
	Name   string  `json:"name"`
	Value  float64 `json:"value"`
}

// Quotas returns all that are set.
func (c *Cluster) Quotas(ctx context.Context) ([]Quota, error) {
	resp, err := askAboutClients[*kmsg.DescribeClientQuotasResponse](ctx, c, kmsg.NewPtrDescribeClientQuotasRequest())
	if err != nil {
		return nil, err
	}
	quotas := []Quota{}
	for _, entry := range resp.Entries {
		entity := Entity{}
		for _, part := range entry.Entity {
			entity[part.Type] = part.Name
		}
		for _, value := range entry.Values {
			quotas = append(quotas, Quota{entity, value.Key, value.Value})
		}
	}
	return quotas, errorOf(resp.ErrorCode, resp.ErrorMessage)
}

// AlterQuotas changes the quotas of one entity.
func (c *Cluster) AlterQuotas(ctx context.Context, entity Entity, changes []kmsg.AlterClientQuotasRequestEntryOp) error {
	entry := kmsg.AlterClientQuotasRequestEntry{Ops: changes}
	for kind, name := range entity {
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: kind, Name: name})
	}
	// Kafka would make the good changes beside a bad one, so all are tried out first.
	for _, trial := range []bool{true, false} {
		req := &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{entry}, ValidateOnly: trial}
		resp, err := ask[*kmsg.AlterClientQuotasResponse](ctx, c.changes(), req)
		if err != nil {
			return err
		}
		for _, result := range resp.Entries {
			err = errors.Join(err, errorOf(result.ErrorCode, result.ErrorMessage))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
