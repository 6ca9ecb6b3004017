// Give a table of readings, and see each sequence with its answer.

const DRAWN_STEPS = 5000;
const MAX_RANKED = 10;
const { format } = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, maximumFractionDigits: 2, roundingPriority: "morePrecision" });

/** The runs of steps that have one label. Each ends where the next starts. */
function listSpans(x, predicted, labels) {
  const starts = predicted.flatMap((label, i) => (label === predicted[i - 1] ? [] : i));
  return starts.map((i, n) => ({ start: x[i], end: x.at(starts[n + 1] ?? -1), label: predicted[i], colour: labels.indexOf(predicted[i]) }));
}

/** A chart of the answers along time, if there are any, and one for each channel. */
function listCharts({ channels, labels, per_step }, sequence, axis, first) {
  const cut = (values) => values.slice(first, first + DRAWN_STEPS);
  const x = cut(sequence.times), predicted = per_step ? cut(sequence.prediction) : [];
  const spans = labels.length ? listSpans(x, predicted, labels) : [];
  const answer = per_step ? [{ kind: "mean", name: "prediction", x, y: labels.length ? predicted.map(String) : predicted }] : [];
  const charts = channels.map((name, channel) => {
    const layers = [{ kind: "history", name: "value", x, y: cut(sequence.channels[channel]) }];
    return { title: /^\d+$/.test(name) ? `Channel ${name}` : name, layers, axis, spans, hover: [...layers, ...answer] };
  });
  if (!per_step) return charts;
  if (!labels.length) return [{ title: "Prediction", layers: answer, axis, table: answer, open: false }, ...charts];
  const layers = [{ kind: "mean", name: "probability", x, y: cut(sequence.probabilities).map((row) => +Math.max(...row).toFixed(3)) }];
  const figures = [...answer, ...layers];
  return [{ title: "Prediction", layers, axis, spans, hover: figures, table: figures, open: false }, ...charts];
}

export default function view(facts, kit) {
  const { element, field, listPages, post, ranking, replaceContent, setChoices, showFigures, TableForm } = kit;
  const { labels, per_step, example, options } = facts;
  const spell = (prediction) => (labels.length ? String(prediction) : format(prediction));
  const last = (values) => (per_step ? values.at(-1) : values);
  const sequences = element("select"), steps = element("select");

  function showAnswer({ prediction, probabilities }) {
    const headline = element("p", { className: "headline", dir: "auto" }, spell(last(prediction)));
    const note = per_step ? element("p", { className: "muted" }, "At the last step:") : "";
    if (!labels.length) return [note, headline];
    const rows = last(probabilities).map((share, i) => ({ label: labels[i], share, chosen: labels[i] === last(prediction) }));
    return [note, headline, ranking(rows.sort((a, b) => b.share - a.share).slice(0, MAX_RANKED))];
  }

  async function predict(request, signal) {
    const answer = await post("predict_table", request, signal);
    const shown = element("div", { className: "stack signals" });
    const chosen = () => answer.sequences.find(({ id }) => id === sequences.value);
    const choosers = [field("Sequence", sequences), field("Steps", steps)];
    steps.onchange = () => {
      const charts = listCharts(facts, chosen(), answer.time_name, +steps.value);
      replaceContent(shown, ...showAnswer(chosen()), ...showFigures(answer, charts, "predictions.csv", form.search));
    };
    sequences.onchange = () => {
      setChoices(steps, listPages(chosen().times.length, DRAWN_STEPS));
      for (const chooser of choosers) chooser.hidden = chooser.control.disabled;
      steps.onchange();
    };
    setChoices(sequences, answer.sequences.map(({ id, prediction }) => [id, `${id} → ${spell(last(prediction))}`]), sequences.value);
    sequences.onchange();
    return [element("div", { className: "row" }, ...choosers), shown];
  }

  const form = new TableForm({ name: "Readings", example, options, fields: [], action: "Predict", ask: predict });
  return form.start("Answer");
}
