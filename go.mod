module github.com/gokraft/gokraft

go 1.26.0

require (
	github.com/google/go-cmp v0.7.0
	github.com/tidwall/btree v1.8.2
	github.com/twmb/franz-go v1.22.3
	github.com/twmb/franz-go/pkg/kmsg v1.15.1
)
