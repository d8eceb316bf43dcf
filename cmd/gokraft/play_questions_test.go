package main

import "testing"

func TestALessonTakesTheStudentsAnswerBeforeItShows(t *testing.T) {
	lesson := lessonFile(t, "create t on=1,2,3\nask leader t-0\nask isr t-0\nask term\nask exists t\nkill 1\nsettle\nanswer\n")
	gokraftReading(t, "\nbroker 3\n3 and 2\n\nY\n\n\n\n", "play", lesson, "--step").succeeds(
		"| Who will lead t-0? (a broker's id, or none)\nYour answer: broker 3\n",
		"| Who will lead t-0? 2\n|   cause: broker 1 silent for 9s\n",
		"|   it became [2 3]: broker 1 silent for 9s\n",
		"Not so: Who will lead t-0? You said broker 3, and it is 2.\n"+
			"Right: Who will be in the ISR of t-0? You said 3 and 2.\n"+
			"Right: Will the topic \"t\" exist? You said Y.\n")
	gokraftReading(t, "create t\nask leader-epoch t-0\n0\nanswer\n", "play").succeeds("Right: What will the leader epoch")

	gokraft(t, "play", lessonFile(t, "create t\nask term\n")).fails(exitFailed, ":2: this question is never answered")
	gokraft(t, "play", lessonFile(t, "answer\n")).fails(exitFailed, "no question is open")
	gokraft(t, "play", lessonFile(t, "ask weather\nanswer\n")).fails(exitFailed, `"weather" is none of leader`)
}

func TestATopicThatIsCreatedAgainHasNoElectionOfTheOldOne(t *testing.T) {
	// The new topic comes to the same leader and leader epoch as the old one, without an election.
	gokraft(t, "play", lessonFile(t, "create t on=1,2,3\nkill 1\nsettle\ndelete t\ncreate t on=2,3\nreassign t-0 2\nwhy t-0\n")).
		succeeds("| broker 2 leads t-0, in leader epoch 1\n| rule: first healthy replica when the partition was created\n")
}
