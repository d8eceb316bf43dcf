package znode

import (
	"fmt"
	"maps"
	"strconv"

	"github.com/gokraft/gokraft/metadata"
)

// configNode has no brokers: their configs may hold passwords, and an image does not say which do.
func configNode(image *metadata.Image) node {
	return folder{
		"topics": eachTopic(image, func(topic metadata.Topic) node {
			configs := map[string]string{}
			maps.Copy(configs, image.Configs(metadata.TopicResource(topic.Name())))
			return configData(configs)
		}),
		"users": lazily(func() folder { return userNodes(image) }),
	}.node()
}

func configData(configs map[string]string) node {
	return jsonNode(object{"version": 1, "config": configs})
}

// userNodes shows each user's quotas and credentials, and beneath a user the quotas of its client ids.
func userNodes(image *metadata.Image) folder {
	type owner struct{ user, client string }
	configs := map[owner]map[string]string{}
	set := func(of owner, name, value string) {
		if configs[of] == nil {
			configs[of] = map[string]string{}
		}
		configs[of][name] = value
	}
	for quota := range image.Quotas() {
		if of := (owner{entityName(quota, "user"), entityName(quota, "client-id")}); of.user != "" {
			for name, limit := range quota.Values {
				set(of, name, strconv.FormatFloat(limit, 'f', -1, 64))
			}
		}
	}
	mechanisms := map[metadata.ScramMechanism]string{metadata.ScramSHA256: "SCRAM-SHA-256", metadata.ScramSHA512: "SCRAM-SHA-512"}
	for credential := range image.ScramCredentials() {
		if name, known := mechanisms[credential.Mechanism]; known {
			set(owner{user: escape(credential.User)}, name, fmt.Sprint("iterations=", credential.Iterations))
		}
	}

	users := folder{}
	for of, values := range configs {
		if of.client == "" {
			users[of.user] = node{configData(values).value, users[of.user].children}
		} else {
			users.under(of.user, "clients")[of.client] = configData(values)
		}
	}
	return users
}

// entityName is empty if the quota's entity has no such part.
func entityName(quota metadata.Quota, kind string) string {
	for _, part := range quota.Entity {
		switch {
		case part.Type != kind:
		case part.Name.Set:
			return escape(part.Name.Value)
		default:
			return "<default>"
		}
	}
	return ""
}
