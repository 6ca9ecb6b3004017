// Type a prime, and watch the text stream.

// A model writes faster than the eye can follow, so its text is let out at a pace.
const LEAST_A_SECOND = 400; // characters
const MOST_SECONDS = 3;
const RANDOM_SEEDS = 1_000_000; // few enough digits to copy by eye

export default function view(facts, { button, card, element, field, stream, Results }) {
  const results = new Results("The model goes on from your text, or starts by itself.");
  const prime = element("textarea", { rows: 4, dir: "auto", placeholder: "Once upon a time" });
  const length = element("input", { type: "number", min: 1, max: 10000, value: 500, required: true });
  const temperature = element("input", { type: "range", min: 0, max: 2, step: 0.05, value: 0.8 });
  const seed = element("input", { type: "number", min: 0, max: Number.MAX_SAFE_INTEGER, placeholder: "random" });
  const figure = element("b", {}, temperature.value);
  temperature.oninput = () => figure.replaceChildren(temperature.value);
  const stop = button("Stop", () => {
    results.stop();
    stop.ariaDisabled = true;
  });
  stop.ariaDisabled = true;

  function seedLine(used) {
    const keep = button("Use this seed", () => (seed.value = used));
    return element("div", { className: "row" }, element("p", {}, "Seed ", element("b", {}, used)), keep);
  }

  async function write(prompt, show, signal) {
    const written = new Text();
    const prose = element("p", { className: "prose", dir: "auto" }, element("mark", {}, prompt.prime), written);
    const paced = !matchMedia("(prefers-reduced-motion: reduce)").matches;
    const aFrame = paced ? Math.ceil(Math.max(LEAST_A_SECOND, prompt.length / MOST_SECONDS) / 60) : Infinity;
    stop.ariaDisabled = false;
    try {
      for await (const { text } of stream("stream", prompt, signal)) {
        // The last text stays until there is a new one, so a failure does not erase it.
        if (!prose.isConnected) {
          show(prose, seedLine(prompt.seed));
          prose.scrollTop = prose.scrollHeight; // past a long prime
          results.node.scrollIntoView({ block: "nearest" });
        }
        const characters = [...text]; // whole ones, not halves of a surrogate pair
        while (characters.length && !signal.aborted) {
          const following = prose.scrollHeight - prose.scrollTop - prose.clientHeight < 8;
          written.appendData(characters.splice(0, aFrame).join(""));
          if (following) prose.scrollTop = prose.scrollHeight;
          await new Promise(requestAnimationFrame);
        }
      }
    } finally {
      if (!signal.aborted) stop.ariaDisabled = true;
    }
  }

  const form = element(
    "form",
    { className: "stack" },
    field("Prime", prime),
    element("div", { className: "row" }, field("Characters", length), field("Seed", seed)),
    field(element("span", {}, "Temperature ", figure), temperature),
    element("div", { className: "row" }, element("button", { type: "submit" }, "Write"), stop),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    const prompt = {
      prime: prime.value,
      length: length.valueAsNumber,
      temperature: temperature.valueAsNumber,
      seed: seed.value ? seed.valueAsNumber : Math.floor(RANDOM_SEEDS * Math.random()),
    };
    results.update((show, signal) => write(prompt, show, signal));
    results.node.scrollIntoView({ block: "nearest" });
  };
  prime.onkeydown = (event) => {
    if ((event.ctrlKey || event.metaKey) && event.key === "Enter") form.requestSubmit();
  };
  return [card("Start a text", form), card("Continuation", results.node)];
}
