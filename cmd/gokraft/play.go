package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/lesson"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/page"
)

type playOptions struct {
	list, step, update bool
	html               string
}

func playCommand() *cobra.Command {
	var options playOptions
	cmd := &cobra.Command{
		Use: "play [LESSON|FILE]", Short: "Run a lesson on a whole cluster in virtual time, or type commands at a prompt",
	}
	cmd.Flags().BoolVar(&options.list, "list", false, "list the built-in lessons")
	cmd.Flags().BoolVar(&options.step, "step", false, "pause before each command")
	cmd.Flags().BoolVar(&options.update, "update", false, "write each command's output into the file")
	cmd.Flags().Var(parsedFlag(&options.html, "", parseName), "html", "also write the lesson as one web page, to this `file`")
	for _, other := range []string{"step", "update", "html"} {
		cmd.MarkFlagsMutuallyExclusive("list", other)
	}
	cmd.Args = cobra.MatchAll(takes(0, 1), func(_ *cobra.Command, args []string) error {
		switch fromFile := len(args) == 1 && args[0] != "-"; {
		case options.list && len(args) > 0:
			return errors.New("--list takes no lesson: leave out one or the other")
		case (options.step || options.update) && !fromFile:
			return errors.New("--step and --update need a lesson or a file, not standard input: name one")
		case fromFile && sameFile(args[0], options.html):
			return errors.New("--html names the lesson itself, which it would overwrite: name another file")
		}
		return nil
	})
	cmd.ValidArgsFunction = func(*cobra.Command, []string, string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		for _, l := range lesson.Catalogue() {
			names = append(names, l.Name)
		}
		return names, cobra.ShellCompDirectiveDefault
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if options.list {
			return listLessons(cmd.OutOrStdout())
		}
		return play(cmd, args, options)
	}
	return cmd
}

func listLessons(out io.Writer) (err error) {
	return cmp.Or(output.Text(out, func(table output.Page) {
		for _, l := range lesson.Catalogue() {
			script, problem := lesson.Parse(l.File, l.Content)
			err = errors.Join(err, problem)
			if problem == nil {
				table.Row(l.Number, l.Name, script.Title())
			}
		}
	}), err)
}

func play(cmd *cobra.Command, args []string, options playOptions) (err error) {
	show := &lesson.Show{In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Pause: options.step, Record: options.html != ""}
	title := "A session at the prompt"
	if len(args) == 0 {
		err = show.Prompt(cmd.Context())
	} else {
		title, err = playFile(cmd, show, args[0], options.update)
	}
	if len(show.Steps) > 0 {
		err = errors.Join(err, writePage(options.html, page.Recording{Title: title, Steps: show.Steps}))
	} else if show.Record && err == nil {
		err = fmt.Errorf("%s is not written, since no command was played", options.html)
	}
	return err
}

func playFile(cmd *cobra.Command, show *lesson.Show, name string, update bool) (title string, _ error) {
	content, err := readLesson(cmd, name, update)
	if err != nil {
		return "", err
	}
	script, err := lesson.Parse(name, content)
	if err != nil {
		return "", err
	}
	title = cmp.Or(script.Title(), name)
	outputs, err := show.Run(cmd.Context(), name, script)
	switch {
	case err != nil:
		return title, err
	case update && len(outputs) < len(script.Commands):
		return title, fmt.Errorf("%s is not updated, since it was not played to the end", name)
	case update:
		return title, updateLesson(name, content, script.Updated(outputs))
	case !script.Expects():
		fmt.Fprintln(cmd.ErrOrStderr(), "The lesson expects no output, so nothing was compared. --update writes the output into its file.")
		return title, nil
	}
	return title, script.Compare(name, outputs)
}
