// Give a table of observations, and see each target's prediction around them.

export default function view({ example }, { card, chart, element, field, post, Results, tableField }) {
  const results = new Results("The predictions appear here.");
  const table = tableField("Observations", { value: example, onchosen: () => (resetSeries(), update()) });
  const series = element("select", { disabled: true, onchange: update });
  const until = element("input", { placeholder: "automatic" });
  const note = element("p", { className: "muted" }, "These rows are made up. Paste your own, or choose a file.");

  function resetSeries() {
    series.replaceChildren();
    series.disabled = note.hidden = true;
  }

  function update(event) {
    event?.preventDefault();
    results.update(async (show, signal) => {
      const request = { table: table.text.value, id: series.value || null, until: until.value.trim() || null };
      const { ids, id, times, observed_times, curves } = await post("draw", request, signal);
      series.replaceChildren(...ids.map((one) => new Option(one, one, false, one === id)));
      series.disabled = ids.length < 2;
      const draw = ({ variable, observed, mean, low, high }) =>
        chart(variable, [
          { kind: "band", name: "90% interval", x: times, low, high },
          { kind: "mean", name: "prediction", x: times, y: mean },
          { kind: "points", name: "observed", x: observed_times, y: observed },
        ]);
      show(...curves.map(draw));
    });
  }

  table.text.oninput = resetSeries;
  const submit = element("button", { type: "submit" }, "Predict");
  const controls = element("div", { className: "row" }, field("Series", series), field("Until", until), submit);
  const form = element("form", { className: "stack", onsubmit: update }, table.node, note, controls);
  const cards = [card("Paste or choose a table", form), card("Predictions, each from the rows before it", results.node)];
  for (const one of cards) one.classList.add("wide");
  update();
  return cards;
}
