package main

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/dev"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

// parseOrderArgument stores an argument in the field that its name in the usage stands for.
func parseOrderArgument(command *dev.Command, name, text string) (err error) {
	switch name {
	case "FROM":
		command.Node, err = parseLinkEnd(text)
	case "TO":
		command.To, err = parseLinkEnd(text)
	case "TIME":
		command.Delay, err = parseTimeout(text)
	case "DIRECTORY":
		command.Dir, err = parseID[int32](text)
	case "FAULT":
		command.Fault, err = parseID[dev.FaultID](text)
	case "TOPIC":
		command.Topic, err = parseName(text)
	case "REQUEST":
		command.Key, err = parseRequestName(text)
	case "ERROR":
		command.Code, err = parseErrorName(text)
	default:
		command.Node, err = parseNode(text)
	}
	return err
}

func parseNode(text string) (metadata.NodeID, error) {
	id, err := parseID[metadata.NodeID](text)
	if err != nil {
		return 0, fmt.Errorf("%q is no node's id: give one that the cluster printed when it started", text)
	}
	return id, nil
}

func parseLinkEnd(text string) (metadata.NodeID, error) {
	if text == "clients" {
		return controllertest.Clients, nil
	}
	id, err := parseNode(text)
	if err != nil {
		return 0, fmt.Errorf(`%w, or "clients"`, err)
	}
	return id, nil
}

func parseRequestName(text string) (kmsg.Key, error) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if key.Request() != nil && strings.EqualFold(key.Name(), text) {
			return key, nil
		}
	}
	return 0, fmt.Errorf("%q is none of Kafka's requests: give a name such as Produce, Fetch or EndTxn", text)
}

func parseErrorName(text string) (int16, error) {
	for code := int16(1); code < math.MaxUint8; code++ {
		if err := kerr.TypedErrorForCode(code); strings.EqualFold(err.Message, text) {
			return err.Code, nil
		}
	}
	return 0, fmt.Errorf("%q is none of Kafka's errors: give a name such as NOT_ENOUGH_REPLICAS", text)
}

func parseIP(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	if err != nil {
		return ip, errors.New("give an IP address without a port, such as 127.0.0.1 or, for every interface, 0.0.0.0")
	}
	return ip, nil
}

func asInt(parse func(string) (int32, error)) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := parse(text)
		return int(n), err
	}
}
