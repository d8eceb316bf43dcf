package main

import (
	"errors"
	"fmt"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/metadata"
)

type partitionResult struct {
	Topic     string               `json:"topic"`
	Partition metadata.PartitionID `json:"partition"`
	Result    string               `json:"result"`
	Error     string               `json:"error,omitzero"`
}

// change is a kind of change that succeeds or fails partition by partition.
type change struct {
	// done is the word for success.
	done string
	// needless is the refusal, if there is one, that means that all is as was asked for.
	needless error
}

// report prints the outcomes that are known, even if a failure cut the work short, and fails if any did.
func (c change) report(s session, outcomes []admin.Outcome, cutShort error) error {
	if len(outcomes) == 0 && cutShort != nil {
		return cutShort
	}
	results, failed := []partitionResult{}, 0
	for _, outcome := range outcomes {
		result := partitionResult{Topic: outcome.Topic, Partition: outcome.Partition}
		switch {
		case outcome.Err == nil:
			result.Result = c.done
		case errors.Is(outcome.Err, c.needless):
			result.Result = "not-needed"
		default:
			result.Result, result.Error = "failed", outcome.Err.Error()
			failed++
		}
		results = append(results, result)
	}
	err := s.print(results, func(page output.Page) {
		if len(results) == 0 {
			page.Line("No partition needs it.")
			return
		}
		page.Row("TOPIC", "PARTITION", "RESULT")
		for _, r := range results {
			if r.Error != "" {
				r.Result += ": " + r.Error
			}
			page.Row(r.Topic, r.Partition, r.Result)
		}
	})
	if failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %s failed", failed, output.Count(len(results), "partition")))
	}
	return errors.Join(err, cutShort)
}
