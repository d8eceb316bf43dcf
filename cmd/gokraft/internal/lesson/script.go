// Package lesson runs plain-text scenarios on a scripted cluster in virtual time. docs/teaching.md describes the format.
package lesson

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A line that is not a command begins with one of these characters.
const (
	narrationMark = "#"
	outputMark    = "|"
)

// Script is a lesson file.
type Script struct {
	Commands []Command
	// Epilogue is the narration after the last command.
	Epilogue []string

	encoding encoding
	lines    []string
}

// Command is one verb with its arguments.
type Command struct {
	// Line counts from 1.
	Line int
	Text string
	// Narration is the comment lines before it, without their marks. An empty one separates paragraphs.
	Narration []string
	Expected  []string
	// ReadOnly is set if the command changes nothing.
	ReadOnly bool

	verb   string
	action action
}

// maxFileBytes is far above any lesson.
const maxFileBytes = 16 << 20

// Read returns a lesson file's bytes, for [Parse].
func Read(r io.Reader) ([]byte, error) {
	file, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if len(file) > maxFileBytes {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB: is it a lesson?", maxFileBytes>>20)
	}
	return file, err
}

// Parse reads a file, and reports every line that it cannot understand. name is for those reports.
func Parse(name string, file []byte) (*Script, error) {
	text, encoding, err := decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	s := &Script{encoding: encoding, lines: strings.Split(strings.TrimSuffix(text, "\n"), "\n")}
	var mistakes []error
	for i, line := range s.lines {
		if err := s.parseLine(i+1, strings.TrimSpace(line)); err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s:%d: %w", name, i+1, err))
		}
	}
	if line := s.lastOpenQuestion(); line > 0 {
		mistakes = append(mistakes, fmt.Errorf("%s:%d: this question is never answered: put an \"answer\" where the student is to learn it", name, line))
	}
	const shown = 10
	switch {
	case len(mistakes) > shown:
		mistakes = append(mistakes[:shown], fmt.Errorf("%s: and %d more mistakes", name, len(mistakes)-shown))
	case len(s.Commands) == 0:
		mistakes = append(mistakes, fmt.Errorf("%s has no commands: write one a line, such as \"create orders\"", name))
	}
	return s, errors.Join(mistakes...)
}

func (s *Script) parseLine(number int, line string) error {
	switch {
	case line == "":
		if len(s.Epilogue) > 0 {
			s.Epilogue = append(s.Epilogue, "")
		}
	case strings.HasPrefix(line, narrationMark):
		s.Epilogue = append(s.Epilogue, strings.TrimSpace(strings.TrimLeft(line, narrationMark)))
	case strings.HasPrefix(line, outputMark) && len(s.Commands) == 0:
		return fmt.Errorf("a line that begins with %q is the output of the command above it, and there is none: begin narration with %q", outputMark, narrationMark)
	case strings.HasPrefix(line, outputMark):
		last := &s.Commands[len(s.Commands)-1]
		last.Expected = append(last.Expected, strings.TrimPrefix(line[len(outputMark):], " "))
	default:
		command, err := parseCommand(line)
		command.Line = number
		command.Narration = s.Epilogue
		s.Epilogue = nil
		s.Commands = append(s.Commands, command)
		return err
	}
	return nil
}

// lastOpenQuestion returns the line of an "ask" that no "answer" follows, or 0.
func (s *Script) lastOpenQuestion() (line int) {
	for _, command := range s.Commands {
		switch command.verb {
		case "ask":
			line = command.Line
		case "answer":
			line = 0
		}
	}
	return line
}

// Title is the first line of narration.
func (s *Script) Title() string {
	if narration := s.Commands[0].Narration; len(narration) > 0 {
		return visible(narration[0])
	}
	return ""
}

// Expects reports whether any output is written down. A script with none is only run, and not compared.
func (s *Script) Expects() bool {
	return slices.ContainsFunc(s.Commands, func(c Command) bool { return len(c.Expected) > 0 })
}

// Updated returns the file with each command's output beneath it. Every other line, and the encoding, stay as they were.
func (s *Script) Updated(outputs [][]string) []byte {
	var text strings.Builder
	next := 0
	for i, line := range s.lines {
		if !strings.HasPrefix(strings.TrimSpace(line), outputMark) {
			text.WriteString(line + "\n")
		}
		if next < len(s.Commands) && s.Commands[next].Line == i+1 {
			for _, printed := range outputs[next] {
				text.WriteString(marked(printed) + "\n")
			}
			next++
		}
	}
	return s.encoding.encode(text.String())
}

// marked returns a line of output as a file has it.
func marked(output string) string { return strings.TrimRight(outputMark+" "+output, " ") }
