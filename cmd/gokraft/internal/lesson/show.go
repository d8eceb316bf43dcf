package lesson

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/scene"
)

// Show plays to someone at a terminal. What it prints has the form of a lesson file.
type Show struct {
	In  io.Reader
	Out io.Writer
	// Pause makes it wait for the user before each of a script's commands.
	Pause bool
	// Record keeps the Steps, each with its scene.
	Record bool
	Steps  []scene.Step

	player *player
	typed  *bufio.Reader
	// atPrompt is set if the commands are typed. Then, as with Pause, so are the answers to questions.
	atPrompt bool
	// guesses are those answers, by the number of the question.
	guesses map[int]string
}

func (s *Show) open(ctx context.Context) {
	s.player = newPlayer(ctx)
	s.typed = bufio.NewReader(s.In)
	s.guesses = map[int]string{}
}

// Run returns the output of each command, up to a mistake or the user's quitting.
func (s *Show) Run(ctx context.Context, name string, script *Script) (outputs [][]string, err error) {
	s.open(ctx)
	defer func() { err = errors.Join(err, s.player.close()) }()
	if s.Pause {
		fmt.Fprint(s.Out, "(Enter runs the next command, and q quits. You may also look first: \"why orders-0\", \"replicas orders-0\", \"raft\".)\n\n")
	}
	for i, command := range script.Commands {
		s.narrate(command.Narration, i > 0)
		if command.verb == "ask" { // The question is pause enough.
			fmt.Fprintln(s.Out, visible(command.Text))
		} else if !s.announce(ctx, command) {
			return outputs, context.Cause(ctx)
		}
		printed, err := s.play(ctx, command)
		if err != nil {
			return outputs, fmt.Errorf("%s:%d: %w", name, command.Line, err)
		}
		outputs = append(outputs, printed)
	}
	s.narrate(script.Epilogue, true)
	if last := len(s.Steps) - 1; last >= 0 && prose(script.Epilogue) != "" {
		s.Steps = append(s.Steps, scene.Step{Seconds: s.Steps[last].Seconds, Narration: prose(script.Epilogue), Scene: s.Steps[last].Scene})
	}
	return outputs, nil
}

func (s *Show) narrate(narration []string, apart bool) {
	if apart && len(narration) > 0 {
		fmt.Fprintln(s.Out)
	}
	for line := range strings.Lines(strings.TrimSpace(strings.Join(narration, "\n"))) {
		fmt.Fprintln(s.Out, strings.TrimSpace(narrationMark+" "+visible(line)))
	}
}

// announce prints a command, and reports whether to go on with it.
func (s *Show) announce(ctx context.Context, command Command) bool {
	for s.Pause {
		fmt.Fprintf(s.Out, "%s  [Enter] ", visible(command.Text))
		line, more := s.read(ctx)
		if !s.atTerminal() || !more {
			fmt.Fprintln(s.Out, visible(line))
		}
		s.Pause = more
		if line == "" || isFarewell(line) {
			return line == "" && ctx.Err() == nil
		}
		s.complain(s.lookAside(ctx, line))
	}
	fmt.Fprintln(s.Out, visible(command.Text))
	return ctx.Err() == nil
}

func (s *Show) lookAside(ctx context.Context, line string) error {
	aside, err := parseCommand(line)
	switch {
	case err != nil:
	case !aside.ReadOnly:
		err = errors.New("that would change the lesson: only looks work here")
	case s.player.stage.Cluster == nil:
		err = errors.New("there is nothing to look at yet: press Enter")
	default:
		_, err = s.play(ctx, aside)
	}
	return err
}

// Prompt plays what is typed, until the input ends. A mistake makes it fail only if the input is not a terminal.
func (s *Show) Prompt(ctx context.Context) (err error) {
	s.open(ctx)
	defer func() { err = errors.Join(err, s.player.close()) }()
	s.atPrompt = true
	fmt.Fprintln(s.Out, `# Try "create orders", "kill 1", "settle" and "why orders-0". "help" lists the verbs, and "quit" ends.`)
	var narration []string
	for number, more := 1, true; more; number++ {
		var line string
		fmt.Fprint(s.Out, "> ")
		line, more = s.read(ctx)
		if !s.atTerminal() || !more {
			fmt.Fprintln(s.Out, visible(line))
		}
		if isFarewell(line) {
			break
		} else if comment, ok := strings.CutPrefix(line, narrationMark); ok || line == "" {
			narration = append(narration, comment)
			continue
		}
		command, mistake := parseCommand(line)
		if strings.HasPrefix(line, outputMark) {
			mistake = errors.New("the prompt compares no output: give a file's name, or \"-\" for standard input")
		} else if mistake == nil {
			command.Narration = narration
			narration = nil
			_, mistake = s.play(ctx, command)
		}
		s.complain(mistake)
		if mistake != nil && !s.atTerminal() {
			err = errors.Join(err, fmt.Errorf("line %d: %w", number, mistake))
		}
	}
	return err
}

func (s *Show) play(ctx context.Context, command Command) (printed []string, _ error) {
	step, err := s.player.play(command)
	for _, line := range step.Lines {
		printed = append(printed, line.String())
		fmt.Fprintln(s.Out, marked(line.String()))
	}
	if step.Question != nil && (s.Pause || s.atPrompt) {
		s.takeGuess(ctx, step.Question.Number)
	}
	s.judge(step.Answers)
	if s.Record && err == nil {
		step.Command = visible(command.Text)
		step.Narration = prose(command.Narration)
		step.Scene = s.player.scene()
		s.Steps = append(s.Steps, step)
	}
	return printed, err
}

func (s *Show) takeGuess(ctx context.Context, question int) {
	fmt.Fprint(s.Out, "Your answer: ")
	guess, more := s.read(ctx)
	if !s.atTerminal() || !more {
		fmt.Fprintln(s.Out, visible(guess))
	}
	s.guesses[question] = guess
}

// judge says nothing of a question that the student has passed on.
func (s *Show) judge(answers []scene.Reveal) {
	for _, answer := range answers {
		switch guess := s.guesses[answer.Number]; {
		case guess == "":
		case sameAnswer(guess, answer.Value):
			fmt.Fprintf(s.Out, "Right: %s You said %s.\n", answer.Text, visible(guess))
		default:
			fmt.Fprintf(s.Out, "Not so: %s You said %s, and it is %s.\n", answer.Text, visible(guess), answer.Value)
		}
	}
}

func (s *Show) complain(mistake error) {
	if mistake != nil {
		fmt.Fprintln(s.Out, "?", output.Escape(mistake.Error()))
	}
}

// read returns the next line of input. It stops waiting when ctx ends.
func (s *Show) read(ctx context.Context) (line string, more bool) {
	lines := make(chan string, 1)
	go func() {
		line, _ := s.typed.ReadString('\n') // Any failure counts as the end of the input.
		lines <- line
	}()
	select {
	case line = <-lines:
	case <-ctx.Done():
	}
	// Each line is decoded alone, because a decoder on the stream would wait for more than a first lone Enter.
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), line) // These decoders accept any input.
	return strings.TrimSpace(text), strings.HasSuffix(line, "\n")
}

// atTerminal reports whether the input is a terminal, which echoes what is typed.
func (s *Show) atTerminal() bool {
	file, ok := s.In.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func isFarewell(line string) bool {
	return slices.Contains([]string{"q", "quit", "exit"}, strings.ToLower(line))
}

// visible escapes a line of the user's text, so that it is safe to show.
func visible(line string) string { return output.Escape(strings.Join(strings.Fields(line), " ")) }

// prose joins lines of narration into paragraphs, each on a line of its own.
func prose(narration []string) string {
	var paragraphs []string
	for paragraph := range strings.SplitSeq(strings.Join(narration, "\n"), "\n\n") {
		paragraph = visible(paragraph)
		if paragraph != "" {
			paragraphs = append(paragraphs, paragraph)
		}
	}
	return strings.Join(paragraphs, "\n")
}
