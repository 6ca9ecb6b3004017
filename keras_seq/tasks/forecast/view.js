// Give a history, and see the forecast that follows it.

const BASELINES = { last_value: "last value", seasonal_naive: "seasonal naive forecast", theta: "Theta forecast", ridge_window: "ridge window" };

/** How the run's backtest went against the best baseline, in one sentence or none. */
function describeBacktest(metrics) {
  const part = "test_mse" in metrics ? "test" : "val", measure = `${part}_scaled_mse` in metrics ? "scaled_mse" : "mse";
  const own = metrics[`${part}_${measure}`];
  const errors = Object.entries(BASELINES).map(([key, name]) => [metrics[`${part}_${key}_${measure}`], name]).filter(([error]) => error !== undefined);
  const [best, name] = errors.reduce((one, other) => (other[0] < one[0] ? other : one), errors[0] ?? []);
  if (!(own > 0 && best > 0)) return [];
  const lead = 1 - Math.min(own, best) / Math.max(own, best), by = `${(100 * lead).toFixed(1)}% less squared error`;
  const outcome = lead < 0.005 ? `the ${name} does as well as the model` : own < best ? `the model has ${by} than the best baseline, the ${name}` : `the ${name} beats the model, with ${by}`;
  return [`On the run's ${part === "val" ? "validation" : part} rows, ${outcome}.`];
}

export default function view({ example, options, horizon, max_horizon, coverage }, kit) {
  const { element, field, metrics, post, showFigures, TableForm } = kit;
  const periods = element("input", { name: "horizon", type: "number", min: 1, max: max_horizon, required: true, value: horizon });
  const share = element("input", { name: "coverage", type: "number", min: 1, max: 99.9, step: "any", required: true });
  const past = element("input", { name: "history", type: "number", min: 0, placeholder: "automatic" });
  share.value = +(100 * coverage).toFixed(6);

  async function forecast(request, signal) {
    const horizon = periods.valueAsNumber, band = `${share.value}% interval`;
    const history = past.value ? past.valueAsNumber : Math.max(60, 3 * horizon);
    const answer = await post("forecast", { ...request, horizon, history, coverage: share.valueAsNumber / 100 }, signal);
    const charts = answer.series.flatMap(({ id, times, history_times, targets }) =>
      targets.map(({ name, forecast, low, high, history }) => {
        const mean = { kind: "mean", name: "forecast", x: times, y: forecast };
        const interval = { kind: "band", name: band, x: times, low, high };
        const layers = [{ kind: "history", name: "history", x: history_times, y: history }, interval, mean];
        return { title: id ? `${id}: ${name}` : name, layers, axis: answer.time_name, table: [mean, interval] };
      }),
    );
    return showFigures(answer, charts, "forecast.csv", form.search);
  }

  const fields = [field("Periods ahead", periods), field("Interval, %", share), field("Past periods", past)];
  const form = new TableForm({ name: "History", example, options, fields, action: "Forecast", ask: forecast });
  return form.start("Forecast", ...describeBacktest(metrics).map((text) => element("p", {}, text)));
}
