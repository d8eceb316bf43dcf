package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller"
)

func usersCommand() *cobra.Command {
	return parent("users", "Show and change the users that log in with SCRAM",
		connected(&cobra.Command{Use: "list", Short: "List the stored users and their mechanisms", Args: takes(0, 0)}, listUsers),
		setUserCommand(),
		deleteUserCommand(),
	)
}

func listUsers(ctx context.Context, s session) error {
	credentials, err := s.Credentials(ctx)
	if err != nil {
		return fmt.Errorf("listing users: %w", err)
	}
	slices.SortFunc(credentials, func(a, b admin.Credential) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Mechanism, b.Mechanism))
	})
	return s.print(credentials, func(page output.Page) {
		page.Row("USER", "MECHANISM", "ITERATIONS")
		for _, c := range credentials {
			page.Row(c.User, c.Mechanism, c.Iterations)
		}
	})
}

func parseMechanism(text string) (controller.Mechanism, error) {
	mechanism := controller.Mechanism(strings.ToUpper(text))
	if mechanism != controller.ScramSHA256 && mechanism != controller.ScramSHA512 {
		return "", fmt.Errorf("give %s or %s", controller.ScramSHA256, controller.ScramSHA512)
	}
	return mechanism, nil
}

func parseIterations(text string) (int32, error) {
	const least, most = 4096, 16384 // Kafka's
	iterations, err := parseCount[int32](text)
	if err != nil || iterations < least || iterations > most {
		return 0, fmt.Errorf("give a whole number from %d to %d", least, most)
	}
	return iterations, nil
}

func setUserCommand() *cobra.Command {
	credential := admin.Credential{Mechanism: controller.ScramSHA512, Iterations: 4096}
	var password string
	cmd := &cobra.Command{Use: "set USER", Short: "Add a user or change its password, which is asked for or read from standard input", Args: takes(1, 1)}
	cmd.Flags().Var(parsedFlag(&credential.Mechanism, string(credential.Mechanism), parseMechanism), "mechanism", "the `name` of the mechanism that the user logs in with")
	cmd.Flags().Var(parsedFlag(&credential.Iterations, "4096", parseIterations), "iterations", "how many `times` the password is hashed")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		password, err = readPassword(cmd)
		return err
	}
	return connected(cmd, func(ctx context.Context, s session) error {
		credential.User = s.args[0]
		if err := s.SetCredential(ctx, credential, password); err != nil {
			return fmt.Errorf("setting the password of %q: %w", credential.User, err)
		}
		return s.print(credential, func(page output.Page) { page.Line("Set the %s password of %q.", credential.Mechanism, credential.User) })
	})
}

// readPassword takes none from the command line, where other users of the machine could read it.
func readPassword(cmd *cobra.Command) (string, error) {
	const limit = 4 << 10
	var typed []byte
	var err error
	if file, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		fmt.Fprint(cmd.ErrOrStderr(), "Password: ")
		typed, err = term.ReadPassword(int(file.Fd()))
		fmt.Fprintln(cmd.ErrOrStderr())
	} else {
		typed, err = io.ReadAll(io.LimitReader(transform.NewReader(cmd.InOrStdin(), unicode.BOMOverride(transform.Nop)), limit+1))
	}
	password := strings.TrimRight(string(typed), "\r\n")
	switch {
	case err != nil:
		return "", fmt.Errorf("reading the password: %w", err)
	case password == "":
		return "", errors.New("the password is empty: type it, or give it on standard input")
	case len(typed) > limit || strings.ContainsAny(password, "\r\n\x00") || !utf8.ValidString(password):
		return "", fmt.Errorf("standard input must hold only the password: one line of UTF-8, of up to %d KiB", limit>>10)
	}
	return password, nil
}

func deleteUserCommand() *cobra.Command {
	mechanisms := []controller.Mechanism{controller.ScramSHA256, controller.ScramSHA512}
	cmd := &cobra.Command{Use: "delete USER", Short: "Delete a user's passwords, but not its ACLs or quotas", Args: takes(1, 1)}
	cmd.Flags().Var(parsedFlag(&mechanisms, "", func(text string) ([]controller.Mechanism, error) {
		return parseList(text, ",", parseMechanism)
	}), "mechanism", "only the password for the mechanism of this `name`")
	return connected(cmd, func(ctx context.Context, s session) error {
		user := s.args[0]
		var deleted []controller.Mechanism
		for _, mechanism := range mechanisms {
			err := s.DeleteCredential(ctx, user, mechanism)
			if err == nil {
				deleted = append(deleted, mechanism)
			} else if !errors.Is(err, kerr.ResourceNotFound) {
				return fmt.Errorf("deleting the %s password of %q: %w", mechanism, user, err)
			}
		}
		if len(deleted) == 0 {
			return fmt.Errorf("%q has no such password: see `gokraft users list`", user)
		}
		return s.print(map[string][]controller.Mechanism{"deleted": deleted}, func(page output.Page) {
			page.Line("Deleted the %s password of %q.", output.List(deleted), user)
		})
	})
}
