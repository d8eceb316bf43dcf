
// Where steps come from. A source has steps, numbered from oldest, and scene(number).

function recordedSource(steps) {
  return { live: false, oldest: 0, steps, scene: async (number) => steps[number].scene };
}

function liveSource() {
  async function ask(path, options) {
    const response = await fetch(path, options);
    if (!response.ok) throw new Error(await response.text());
    return response;
  }
  return {
    live: true,
    oldest: 0,
    steps: [],
    scene: async (number) => (await ask(`scenes/${number}`)).json(),
    order: (verb, node) =>
      ask("orders", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ verb, node }) }),
    async catchUp() {
      const next = this.oldest + this.steps.length;
      const news = await (await ask(`steps/${next}`)).json();
      if (news.from < next) location.reload(); // it is another cluster now
      this.steps = this.steps.slice(Math.max(news.oldest - this.oldest, 0)).concat(news.steps ?? []);
      this.oldest = news.oldest;
    },
  };
}
