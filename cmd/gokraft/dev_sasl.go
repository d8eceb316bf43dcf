package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
)

// nodesUser is the name under which the nodes of a dev cluster log in to each other.
const nodesUser = "gokraft-nodes"

// demandLogins has every port take only these users, as super users, and those that they store with SCRAM.
// Its errors never quote a password.
func demandLogins(options *controllertest.Options, logins []string) error {
	if len(logins) == 0 {
		return nil
	}
	options.Login = controller.Login{Mechanism: controller.Plain, User: nodesUser, Password: rand.Text()}
	users := map[string]string{nodesUser: options.Login.Password}
	authorizer := &controller.Authorizer{SuperUsers: []string{"User:" + nodesUser}}
	for _, login := range logins {
		name, password, _ := strings.Cut(login, "=")
		if name == "" || password == "" {
			return errors.New("--sasl-user lacks a name or a password: write NAME=PASSWORD")
		}
		if _, taken := users[name]; taken {
			return fmt.Errorf("there is already a user %q: give each --sasl-user a name of its own", name)
		}
		users[name] = password
		authorizer.SuperUsers = append(authorizer.SuperUsers, "User:"+name)
	}
	options.Security = controller.Security{
		Mechanisms: []controller.Mechanism{controller.Plain, controller.ScramSHA256, controller.ScramSHA512},
		Users:      users,
		Authorizer: authorizer,
	}
	return nil
}
