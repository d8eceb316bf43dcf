package admin

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
)

// Credential is what may be shown of a SCRAM user's password.
type Credential struct {
	User       string               `json:"user"`
	Mechanism  controller.Mechanism `json:"mechanism"`
	Iterations int32                `json:"iterations"`
}

// The protocol's numbers for the mechanisms.
const (
	sha256Number = 1
	sha512Number = 2
)

func numberOf(mechanism controller.Mechanism) int8 {
	if mechanism == controller.ScramSHA256 {
		return sha256Number
	}
	return sha512Number
}

// Credentials returns those that are stored in the cluster.
func (c *Cluster) Credentials(ctx context.Context) ([]Credential, error) {
	resp, err := askAboutClients[*kmsg.DescribeUserSCRAMCredentialsResponse](ctx, c, kmsg.NewPtrDescribeUserSCRAMCredentialsRequest())
	if err != nil {
		return nil, err
	}
	mechanisms := map[int8]controller.Mechanism{sha256Number: controller.ScramSHA256, sha512Number: controller.ScramSHA512}
	credentials := []Credential{}
	for _, user := range resp.Results {
		for _, info := range user.CredentialInfos {
			credentials = append(credentials, Credential{user.User, mechanisms[info.Mechanism], info.Iterations})
		}
	}
	return credentials, errorOf(resp.ErrorCode, resp.ErrorMessage)
}

// SetCredential salts and hashes the password here, so that it is never sent.
func (c *Cluster) SetCredential(ctx context.Context, credential Credential, password string) error {
	hash := sha512.New
	if credential.Mechanism == controller.ScramSHA256 {
		hash = sha256.New
	}
	salt := []byte(rand.Text())
	salted, err := pbkdf2.Key(hash, password, salt, int(credential.Iterations), hash().Size())
	if err != nil {
		return err
	}
	return c.alterCredentials(ctx, &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{
		Name: credential.User, Mechanism: numberOf(credential.Mechanism), Iterations: credential.Iterations, Salt: salt, SaltedPassword: salted,
	}}})
}

// DeleteCredential deletes a user's password for one mechanism. Kafka takes only one change of a user in a request.
func (c *Cluster) DeleteCredential(ctx context.Context, user string, mechanism controller.Mechanism) error {
	return c.alterCredentials(ctx, &kmsg.AlterUserSCRAMCredentialsRequest{
		Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: user, Mechanism: numberOf(mechanism)}},
	})
}

func (c *Cluster) alterCredentials(ctx context.Context, req *kmsg.AlterUserSCRAMCredentialsRequest) error {
	resp, err := ask[*kmsg.AlterUserSCRAMCredentialsResponse](ctx, c.changes(), req)
	if err != nil {
		return err
	}
	for _, result := range resp.Results {
		err = errors.Join(err, errorOf(result.ErrorCode, result.ErrorMessage))
	}
	return err
}
