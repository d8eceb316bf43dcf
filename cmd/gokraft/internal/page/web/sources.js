
// Where steps come from. A source has steps, numbered from oldest, and scene(number). Live, the number may be "now".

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
    send: (path, body) => ask(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) }),
    async catchUp() {
      // The last step is fetched again, since one that tells of writes grows.
      const last = Math.max(this.oldest + this.steps.length - 1, 0);
      const news = await (await ask(`steps/${last}`)).json();
      if (!news.steps?.length) return location.reload(); // it is another cluster now
      this.steps = this.steps.slice(Math.max(news.oldest - this.oldest, 0), -1).concat(news.steps);
      this.oldest = news.oldest;
    },
  };
}
