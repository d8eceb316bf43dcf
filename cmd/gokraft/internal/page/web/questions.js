
// A lesson's questions. The student's answers stay in this page.

const guesses = new Map();

function drawQuestion({ question, answers }, goOn) {
  byId("question").hidden = !question && !answers;
  redraw(byId("question"), [question, answers, answers && [...guesses]], () => [question && questionForm(question, goOn), answers?.map(answerLine)]);
}

function questionForm({ number, text, form }, goOn) {
  const input = element("input", {
    id: "guess", placeholder: form, autocomplete: "off", value: guesses.get(number) ?? "",
    input: () => guesses.set(number, input.value.trim()),
  });
  const submit = (event) => {
    event.preventDefault();
    goOn();
  };
  return element("form.tools", { submit }, element("label", { for: "guess" }, text), input, element("button", {}, "Go on"));
}

function answerLine({ number, text, value, reasons }) {
  const guess = guesses.get(number);
  return element("p", {},
    `${text} `, element("b", {}, value), ". ",
    Boolean(guess) && (sameAnswer(guess, value) ? element("b.right", {}, "✓ You were right. ") : element("b.alarm", {}, `✕ You said ${guess}. `)),
    element("span.quiet", {}, (reasons ?? []).map((reason) => `${reason[0].toUpperCase()}${reason.slice(1)}. `)));
}

/** Takes "broker 2" for "2", ids in any order, and a word by its first letter. The prompt has the same rule. */
function sameAnswer(guess, value) {
  const essence = (text) => text.match(/\d+/g)?.sort().join() ?? text[0].toLowerCase();
  return essence(guess) === essence(value);
}
