package broker

import (
	"errors"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/access"
	"github.com/gokraft/gokraft/controller/internal/acl"
	"github.com/gokraft/gokraft/controller/internal/auth"
)

// defences is [Config.Security], checked.
type defences struct {
	acceptor *auth.Acceptor
	guard    *access.Guard
}

func newDefences(s controller.Security) (defences, error) {
	acceptor, badListener := auth.NewAcceptor(s.TLS, s.Mechanisms, s.Users)
	guard, badPolicy := access.NewGuard((*acl.Policy)(s.Authorizer), acceptor.Authenticates())
	return defences{acceptor, guard}, errors.Join(badListener, badPolicy)
}
