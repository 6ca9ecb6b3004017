// Give a table of observations, and see each target's prediction around them.

function listLayers({ times, observed_times, curves }, target) {
  const { observed, mean, low, high } = curves[target];
  return [
    { kind: "band", name: "90% interval", x: times, low, high },
    { kind: "mean", name: "prediction", x: times, y: mean },
    { kind: "points", name: "observed", x: observed_times, y: observed },
  ];
}

export default function view({ example, options, id_name, time_name, drawn_rows }, kit) {
  const { element, field, listPages, post, setChoices, showFigures, TableForm } = kit;
  const series = element("select", { disabled: true, onchange: () => ((rows.value = 0), form.update()) });
  const rows = element("select", { disabled: true, onchange: () => form.update() });
  const until = element("input", { name: "until", placeholder: "automatic", oninput: () => (rows.value = 0) });

  async function draw(request, signal) {
    const ask = (id, skip) => post("draw", { ...request, id, skip, until: until.value.trim() || null }, signal);
    let skip = +rows.value;
    const answer = await ask(series.value || null, skip).catch((error) => {
      // The table may no longer have the series or the rows that were chosen in it.
      const [, gone] = error.message.match(/^(id|skip):/) ?? [];
      if (!gone) throw error;
      skip = 0;
      return ask(gone === "id" ? null : series.value || null, skip);
    });
    setChoices(series, answer.ids.map((id) => [id, id]), answer.id);
    setChoices(rows, listPages(answer.row_count, drawn_rows, true), skip);
    const charts = answer.curves.map(({ variable }, target) => {
      const title = answer.id ? `${id_name} ${answer.id}: ${variable}` : variable;
      const figures = listLayers(answer.figures, target).reverse();
      return { title, layers: listLayers(answer, target), axis: time_name, hover: figures, table: figures };
    });
    return showFigures(answer, charts, answer.id ? `predictions-${answer.id}.csv` : "predictions.csv", form.search);
  }

  const fields = [field("Series", series), field("Rows", rows), field("Until", until)];
  const form = new TableForm({ name: "Observations", example, options, fields, action: "Predict", ask: draw });
  return form.start("Predictions, each from the rows before it");
}
