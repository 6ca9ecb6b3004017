// Shows openapi.json, with a form to try each route.

import { get, noAnswer } from "./api.js";
import { button, card, element, field, problem } from "./elements.js";
import { Results } from "./results.js";

const BOUNDS = {
  minimum: "at least",
  exclusiveMinimum: "above",
  maximum: "at most",
  exclusiveMaximum: "below",
  minLength: "characters: at least",
  maxLength: "characters: at most",
  minItems: "items: at least",
  maxItems: "items: at most",
};

const main = document.querySelector("main");
let schemas;

function resolved(schema) {
  return schema.$ref ? schemas[schema.$ref.split("/").pop()] : schema;
}

function typeOf(schema) {
  const { anyOf, items, type } = resolved(schema);
  if (anyOf) return anyOf.map(typeOf).join(" | ");
  if (!items) return type ?? "any";
  return resolved(items).anyOf ? `(${typeOf(items)})[]` : `${typeOf(items)}[]`;
}

function termsOf(schema, required) {
  const bounds = (schema.anyOf ?? [schema]).flatMap((choice) =>
    Object.keys(BOUNDS)
      .filter((bound) => bound in choice)
      .map((bound) => `${BOUNDS[bound]} ${choice[bound].toLocaleString("en")}`),
  );
  const usual = "default" in schema ? [`default ${JSON.stringify(schema.default)}`] : [];
  return [typeOf(schema), ...(required ? ["required"] : usual), ...bounds].join(" · ");
}

/** A term and a definition for each field, and then for the fields inside it. */
function fieldsOf(schema, sent, prefix = "") {
  const { properties = {}, items, required = [] } = resolved(schema);
  if (items) return fieldsOf(items, sent, `${prefix}[]`);
  return Object.entries(properties).flatMap(([name, property]) => {
    const path = prefix ? `${prefix}.${name}` : name;
    const terms = termsOf(property, sent && required.includes(name));
    return [
      element("dt", {}, element("code", {}, path)),
      element("dd", {}, element("div", { className: "muted" }, terms), property.description ?? ""),
      ...fieldsOf(property, sent, path),
    ];
  });
}

function described(title, content, sent) {
  const [[type, { schema }]] = Object.entries(content);
  return [
    element("h3", {}, `${title} `, element("span", { className: "muted" }, type)),
    element("dl", {}, ...fieldsOf(schema, sent)),
  ];
}

function trial(method, path, content) {
  const results = new Results("The answer appears here.");
  const example = content?.["application/json"].examples.example.value;
  const body = element("textarea", { className: "code", rows: 4, spellcheck: false });
  body.value = JSON.stringify(example);
  const send = async (show, signal) => {
    const sent = content && { headers: { "Content-Type": "application/json" }, body: body.value };
    const response = await fetch(`.${path}`, { method, signal, ...sent }).catch(noAnswer);
    const text = await response.text().catch(noAnswer);
    const whole = response.headers.get("Content-Type") === "application/json";
    const shown = whole ? JSON.stringify(JSON.parse(text), null, 2) : text;
    show(element("pre", { className: "code answer" }, `${response.status} ${response.statusText}\n${shown}`));
  };
  return [
    ...(content ? [field("Body", body)] : []),
    element("div", { className: "row" }, button("Send", () => results.update(send))),
    results.node,
  ];
}

function route(method, path, { description = "", requestBody, responses }) {
  const reference = [
    element("p", {}, description),
    ...(requestBody ? described("Request", requestBody.content, true) : []),
    ...described("Response", responses[200].content, false),
  ];
  const halves = [reference, trial(method, path, requestBody?.content)].map((nodes) =>
    element("div", { className: "stack" }, ...nodes),
  );
  return card(element("code", {}, `${method} ${path}`), element("div", { className: "columns" }, ...halves));
}

try {
  const { info, paths, components } = await get("openapi.json");
  schemas = components.schemas;
  document.title = `API · ${info.title}`;
  document.querySelector("h1").textContent = "API";
  document.querySelector("header p").textContent = `${info.title} ${info.version}`;
  const source = element("a", { href: "openapi.json" }, "openapi.json");
  main.append(element("p", {}, `${info.description} This page is drawn from `, source, "."));
  for (const [path, methods] of Object.entries(paths)) {
    for (const [method, operation] of Object.entries(methods)) {
      main.append(route(method.toUpperCase(), path, operation));
    }
  }
} catch (error) {
  main.append(problem(error));
}
