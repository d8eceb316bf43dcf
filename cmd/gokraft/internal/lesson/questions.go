package lesson

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/scene"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

// A lesson never holds the answer to a question. "answer" reads it from the cluster, so it cannot be out of date.

// openQuestion has been asked, and not yet answered.
type openQuestion struct {
	scene.Question
	solve solver
}

type solver func(*stage) (value string, reasons []string, _ error)

func parseAsk(a *arguments) action {
	q := openQuestion{Question: scene.Question{Form: "a number"}}
	about := func(text string, solve func(*stage, metadata.Partition) (string, []string)) {
		name := a.partition()
		q.Text = fmt.Sprintf(text, name)
		q.solve = aboutPartition(name, solve)
	}
	switch a.choice(a.next("what to ask about"), "leader", "isr", "leader-epoch", "partition-epoch", "lost", "exists", "term") {
	case "leader":
		q.Form = "a broker's id, or none"
		about("Who will lead %v?", solveLeader)
	case "isr":
		q.Form = "brokers' ids, or none"
		about("Who will be in the ISR of %v?", solveISR)
	case "leader-epoch":
		about("What will the leader epoch of %v be?", solveLeaderEpoch)
	case "partition-epoch":
		about("What will the partition epoch of %v be?", solvePartitionEpoch)
	case "lost":
		about("How many acknowledged records will %v have lost?", solveLost)
	case "exists":
		topic := a.next("a topic")
		q.Form = "yes or no"
		q.Text = fmt.Sprintf("Will the topic %q exist?", topic)
		q.solve = func(s *stage) (string, []string, error) { return solveExists(s, topic) }
	case "term":
		q.Text = "What will the Raft term be?"
		q.solve = solveTerm
	}
	if a.more() {
		q.Text = a.next("the question")
	}
	q.Text = output.Escape(q.Text)
	return func(s *stage) error {
		s.questionCount++
		q.Number = s.questionCount
		s.questions = append(s.questions, q)
		s.asked = &q.Question
		s.lines = append(s.lines, scene.Line{Kind: scene.Quiz, Text: fmt.Sprintf("%s (%s)", q.Text, q.Form)})
		return nil
	}
}

func parseAnswer(*arguments) action {
	return func(s *stage) error {
		if len(s.questions) == 0 {
			return errors.New("no question is open: put an \"ask\" before this")
		}
		for _, q := range s.questions {
			value, reasons, err := q.solve(s)
			if err != nil {
				return err
			}
			s.lines = append(s.lines, scene.Line{Kind: scene.Quiz, Text: q.Text + " " + value})
			for i := range reasons {
				reasons[i] = output.Escape(reasons[i])
				s.lines = append(s.lines, scene.Line{Kind: scene.Quiz, Text: "  " + reasons[i]})
			}
			s.answered = append(s.answered, scene.Reveal{Question: q.Question, Value: value, Reasons: reasons})
		}
		s.questions = nil
		return nil
	}
}

// sameAnswer takes "broker 2" for "2", ids in any order, and a word by its first letter. The page has the same rule.
func sameAnswer(guess, value string) bool {
	essence := func(text string) []string {
		if numbers := regexp.MustCompile(`\d+`).FindAllString(text, -1); numbers != nil {
			return slices.Sorted(slices.Values(numbers))
		}
		return []string{fmt.Sprintf("%.1s", strings.ToLower(text))}
	}
	return slices.Equal(essence(guess), essence(value))
}

func aboutPartition(name controller.TopicPartition, solve func(*stage, metadata.Partition) (string, []string)) solver {
	return func(s *stage) (string, []string, error) {
		p, err := s.partition(name)
		if err != nil {
			return "", nil, err
		}
		value, reasons := solve(s, p)
		return value, reasons, nil
	}
}
