package metadata

import "fmt"

// The levels of metadata.version that brought a record, or a version of one. A broker halts at a record
// that its release does not know, and all that it is sure to know is the cluster's level.
const (
	levelOfELR                  FeatureLevel = 23
	levelOfCordons              FeatureLevel = 30
	levelOfUnregisterController FeatureLevel = 33
)

// newestLevel is assumed where no level is known.
const newestLevel = levelOfUnregisterController

func newestVersion(record Record) int16 {
	version, _ := versionAt(newestLevel, record) // That level has a place for everything.
	return version
}

// versionAt returns the version in which Kafka writes a record at a level. It refuses what that version has no place for.
func versionAt(level FeatureLevel, record Record) (int16, error) {
	version := record.kind().maxVersion
	var needs FeatureLevel
	switch r := record.(type) {
	case *PartitionChangeRecord:
		if level < levelOfELR {
			version = 1
			needs = levelIf(r.ELR.Value.Len()+r.LastKnownELR.Value.Len() > 0, levelOfELR)
		}
	case *PartitionRecord:
		if level < levelOfELR {
			version = 1
			needs = levelIf(r.ELR.Value.Len()+r.LastKnownELR.Value.Len() > 0, levelOfELR)
		}
	case *ClearElrRecord:
		needs = levelOfELR
	case *RegisterBrokerRecord:
		if level < levelOfCordons {
			version = 3
			needs = levelIf(r.Cordoned.Value.Len() > 0, levelOfCordons)
		}
	case *BrokerRegistrationChangeRecord:
		version = r.lowestVersion()
		needs = levelIf(r.Cordoned.Set, levelOfCordons)
	case *UnregisterControllerRecord:
		needs = levelOfUnregisterController
	case *LeaderChangeRecord:
		version = 0
	}
	if level < needs {
		return version, fmt.Errorf("cannot write this %s at %s %d: it needs level %d", RecordName(record), MetadataVersion, level, needs)
	}
	return version, nil
}

func levelIf(used bool, level FeatureLevel) FeatureLevel {
	if used {
		return level
	}
	return 0
}
