// Names the run, and hands the page to its task's view.

import { get, post, stream } from "./api.js";
import { chart } from "./chart.js";
import * as elements from "./elements.js";
import * as figures from "./figures.js";
import { Results } from "./results.js";
import * as sound from "./sound.js";
import * as table from "./table.js";
import view from "./view.js";

const main = document.querySelector("main");
try {
  const { name, task, metrics, facts } = await get("api/run");
  document.title = `${name} · keras-seq`;
  document.querySelector("h1").textContent = name;
  document.querySelector("header p").textContent = `keras-seq ${task}`;
  const scores = Object.entries(metrics).map(([metric, value]) =>
    elements.element("span", {}, `${metric} `, elements.element("b", {}, +value.toPrecision(4))),
  );
  document.querySelector("footer").append(...scores);
  main.append(...view(facts, { ...elements, ...figures, ...table, chart, metrics, post, stream, Results, sound }));
} catch (error) {
  main.append(elements.problem(error));
}
