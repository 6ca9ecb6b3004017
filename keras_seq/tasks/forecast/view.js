// Give a history, and see the forecast that follows it.

const MAX_CHARTS = 24;
const BASELINES = { last_value: "last value", seasonal_naive: "seasonal naive forecast", ridge_window: "ridge window" };

/** How the run's backtest went against the best baseline, in one sentence or none. */
function describeBacktest(metrics) {
  const part = "test_mse" in metrics ? "test" : "val", measure = `${part}_scaled_mse` in metrics ? "scaled_mse" : "mse";
  const own = metrics[`${part}_${measure}`];
  const errors = Object.entries(BASELINES).map(([key, name]) => [metrics[`${part}_${key}_${measure}`], name]);
  const [best, name] = errors.reduce((one, other) => (other[0] < one[0] ? other : one));
  if (!(own > 0 && best > 0)) return [];
  const lead = 1 - Math.min(own, best) / Math.max(own, best), by = `${(100 * lead).toFixed(1)}% less squared error`;
  const outcome = lead < 0.005 ? `the ${name} does as well as the model` : own < best ? `the model has ${by} than the best baseline, the ${name}` : `the ${name} beats the model, with ${by}`;
  return [`On the run's ${part === "val" ? "validation" : part} rows, ${outcome}.`];
}

export default function view({ example, horizon, coverage }, { card, chart, element, field, metrics, post, Results, tableField }) {
  const results = new Results("The forecast appears here.");
  const note = element("p", { className: "muted" }, "These rows are made up. Paste your own, or choose a file.");
  const table = tableField("History", { value: example, onchosen: () => ((note.hidden = true), update()) });
  const periods = element("input", { type: "number", min: 1, max: 10000, required: true, value: horizon });
  const share = element("input", { type: "number", min: 1, max: 99.9, step: "any", required: true, value: +(100 * coverage).toFixed(6) });

  function update(event) {
    event?.preventDefault();
    results.update(async (show, signal) => {
      const ahead = periods.valueAsNumber, band = `${share.value}% interval`;
      const history = Math.min(10000, Math.max(60, 3 * ahead));
      const request = { table: table.text.value, horizon: ahead, coverage: share.valueAsNumber / 100, history };
      const { series } = await post("forecast", request, signal);
      const charts = series.flatMap((one) => one.targets.map((target) => ({ ...one, ...target })));
      const draw = ({ id, name, times, history_times, forecast, low, high, history }) =>
        chart(id ? `${id}: ${name}` : name, [
          { kind: "history", name: "history", x: history_times, y: history },
          { kind: "band", name: band, x: times, low, high },
          { kind: "mean", name: "forecast", x: times, y: forecast },
        ]);
      const rest = element("p", { className: "muted" }, `These are the first ${MAX_CHARTS} of ${charts.length}.`);
      show(...charts.slice(0, MAX_CHARTS).map(draw), ...(charts.length > MAX_CHARTS ? [rest] : []));
    });
  }

  table.text.oninput = () => (note.hidden = true);
  const submit = element("button", { type: "submit" }, "Forecast");
  const controls = element("div", { className: "row" }, field("Periods ahead", periods), field("Interval, %", share), submit);
  const form = element("form", { className: "stack", onsubmit: update }, table.node, note, controls);
  const cards = [card("Paste or choose a table", form), card("Forecast", ...describeBacktest(metrics).map((text) => element("p", {}, text)), results.node)];
  for (const one of cards) one.classList.add("wide");
  update();
  return cards;
}
