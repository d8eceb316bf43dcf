# What the simulated brokers must refuse or repair, because Kafka does.

mutant max-timestamp-trusted
edit controller/controllertest/internal/simbroker/partition/validate.go 'header.MaxTimestamp = max(header.MaxTimestamp, timestamp)' 'header.MaxTimestamp = b.header.MaxTimestamp'
saying 'the offset by time'
fails ./controller/controllertest TestABatchWithoutMaxTimestampIsFoundAndKept

mutant future-timestamp-accepted
edit controller/controllertest/internal/simbroker/partition/validate.go 'checked && -age > r.MillisAfter' 'false'
saying 'want INVALID_TIMESTAMP'
fails ./controller/controllertest TestOddBatchesAreRefused
