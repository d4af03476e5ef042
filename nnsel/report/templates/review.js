"use strict";
// The cards come as HTML that the template has escaped. All other text is set as text.
const $ = (id) => document.getElementById(id);
const { version, id, form, items } = JSON.parse($("data").textContent);
const PAGE = 25, MAX_CHOICES = 200;
const STORE = `nnsel-review:${version}:${id}:`;
const classNames = new Map(form.classes ?? []);
const count = (n) => n.toLocaleString("en");
const spell = (values) => values.map((value) => classNames.get(value) ?? value).join(", ");
const undoable = [];
let shown = items, current = 0, page = -1;

// ---- Decisions. One is null, or { decision: "keep" | "relabel" | "drop", values }.

// Each has an entry of its own, so that two tabs do not overwrite each other's work.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    $("warning").textContent =
      "This browser does not store your work, so a reload loses it. Save often, and Load to go on.";
  }
}

function record(item, choice) {
  item.choice = choice;
  withStorage((storage) => {
    if (choice) storage.setItem(STORE + item.key, JSON.stringify(choice));
    else storage.removeItem(STORE + item.key);
  });
}

function restore() {
  withStorage((storage) => {
    for (const item of items) item.choice = JSON.parse(storage.getItem(STORE + item.key));
  });
}

function decide(decision, values = []) {
  const item = shown[current];
  const same = decision === "relabel" && values.every((value, at) => value === item.given[at]);
  undoable.push([[item, item.choice]]);
  record(item, same ? { decision: "keep", values: [] } : { decision, values });
  $("message").textContent = "";
  const next = shown.findIndex((each, at) => at > current && !each.choice);
  go(next < 0 ? Math.min(current + 1, shown.length - 1) : next);
}

function undo() {
  const step = undoable.pop();
  if (!step) return;
  for (const [item, choice] of step) record(item, choice);
  const item = step[0][0];
  $("message").textContent = "";
  if (!shown.includes(item)) {
    for (const name of ["class", "reason", "state"]) $(name).value = "";
    filter();
  }
  go(shown.indexOf(item));
}

const takesLabel = (item) => form.fields.length && !item.broken;
const ACTIONS = {
  accept: (item) => (item.suggested ? decide("relabel", item.suggested) : decide("drop")),
  reject: () => decide("keep"),
  relabel: (item) => takesLabel(item) && ask(item),
  drop: () => decide("drop"),
};
const act = (name) => shown.length && ACTIONS[name](shown[current]);

// ---- The list. Only one page of cards is in the document at a time.

function addOptions(select, values) {
  const counts = new Map();
  for (const value of values) if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
  const order = new Intl.Collator("en", { numeric: true }).compare;
  for (const value of [...counts.keys()].sort(order)) {
    select.add(new Option(`${value} · ${count(counts.get(value))}`, value));
  }
  select.hidden = !counts.size;
}

function filter() {
  const [label, reason, state] = ["class", "reason", "state"].map((name) => $(name).value);
  shown = items.filter(
    (item) =>
      (!label || item.label === label) &&
      (!reason || item.reason === reason) &&
      (!state || (state === "done") === Boolean(item.choice)),
  );
  page = -1;
  go(Math.max(0, shown.findIndex((item) => !item.choice)));
}

function makeCard(item) {
  const card = document.createElement("article");
  card.className = "card";
  card.dataset.row = item.row;
  card.innerHTML = item.card.textContent;
  card.append($("actions").content.cloneNode(true));
  card.querySelector("[data-action=accept] span").textContent =
    `Accept: ${item.suggested ? spell(item.suggested) : "drop"}`;
  card.querySelector("[data-action=relabel]").hidden = !takesLabel(item);
  return card;
}

function go(position, scroll = true) {
  current = Math.max(0, Math.min(position, shown.length - 1));
  const start = current - (current % PAGE);
  if (page !== start) {
    page = start;
    $("cards").replaceChildren(...shown.slice(start, start + PAGE).map(makeCard));
    if (!shown.length) $("cards").append("No suspect fits these filters.");
  }
  [...$("cards").children].forEach((card, at) => {
    const choice = shown[start + at].choice;
    const words = { keep: "Kept as it is", drop: "Dropped" }[choice?.decision];
    card.classList.toggle("current", start + at === current);
    if (choice) card.dataset.decision = choice.decision;
    else delete card.dataset.decision;
    card.querySelector(".outcome").textContent =
      choice ? (words ?? `Relabeled: ${spell(choice.values)}`) : "";
  });
  showCounts();
  const card = document.querySelector(".current");
  if (card && scroll) {
    card.style.scrollMargin = `${document.querySelector("header").offsetHeight + 12}px 0 12px`;
    card.scrollIntoView({ block: "nearest" });
  }
}

function showCounts() {
  const left = (list) => list.filter((item) => !item.choice).length;
  const here = shown.length < items.length ? `, ${count(left(shown))} in this view` : "";
  $("left").textContent = `${count(left(items))} of ${count(items.length)} left${here}`;
  Object.assign($("progress"), { max: items.length, value: items.length - left(items) });
  const end = Math.min(page + PAGE, shown.length);
  $("range").textContent = end ? `${count(page + 1)}–${count(end)} of ${count(shown.length)}` : "";
  $("previous").disabled = !page;
  $("next").disabled = end === shown.length;
  $("undo").disabled = !undoable.length;
}

// ---- Another label: a class from a list that narrows as one types, or a value for each target.

function ask(item) {
  $("fields").replaceChildren(
    ...form.fields.map((field, at) => {
      const label = document.createElement("label");
      const input = document.createElement(field.marks ? "select" : "input");
      if (field.marks) input.append(...field.marks.map((mark) => new Option(mark)));
      if (form.classes) input.oninput = listClasses;
      else input.value = (item.suggested ?? item.given)[at];
      if (!form.classes && !field.marks) {
        const mark = `[${form.decimal}]`; // The other mark could be meant to set off thousands.
        input.pattern = String.raw`\s*[+\-]?(\d+${mark}?\d*|${mark}\d+)([eE][+\-]?\d+)?\s*`;
        input.title = `A number, such as 1250${form.decimal}5`;
      }
      Object.assign(input, { required: !form.classes, autocomplete: "off" });
      label.append(form.classes ? "Type a part of the label, or choose one" : field.name, input);
      return label;
    }),
  );
  if (form.classes) listClasses();
  $("dialog").showModal();
  $("form").elements[0].select?.();
}

function listClasses() {
  const typed = $("form").elements[0].value.trim(), wanted = typed.toLowerCase();
  const rank = ([value, name]) =>
    value === typed ? -2 : value.toLowerCase() === wanted ? -1 : name.toLowerCase().indexOf(wanted);
  const fitting = form.classes
    .filter(([, name]) => name.toLowerCase().includes(wanted))
    .sort((a, b) => rank(a) - rank(b) || a[1].localeCompare(b[1], "en", { numeric: true }))
    .slice(0, MAX_CHOICES);
  // A new label is never the default, since it is more often a slip of the finger.
  const known = fitting.length && typed;
  if (typed && !form.closed && !(known && rank(fitting[0]) < 0)) {
    fitting.push([typed, `A new label: ${typed}`]);
  }
  $("choices").replaceChildren(
    ...fitting.map(([value, name], at) => {
      const button = Object.assign(document.createElement("button"), { type: "button", value });
      button.textContent = name;
      button.classList.toggle("chosen", Boolean(known) && !at);
      button.onclick = () => answer([value]);
      return button;
    }),
  );
}

function moveChoice(step) {
  const buttons = [...$("choices").children];
  const from = buttons.findIndex((button) => button.matches(".chosen"));
  const to = Math.max(0, Math.min(from + step, buttons.length - 1));
  buttons.forEach((button, at) => button.classList.toggle("chosen", at === to));
  buttons[to]?.scrollIntoView({ block: "nearest" });
}

function answer(values) {
  $("dialog").close();
  decide("relabel", values);
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  if (form.classes) $("choices").querySelector(".chosen")?.click();
  else answer(form.fields.map((_, at) => $("form").elements[at].value.trim()));
};

// ---- The saved file. An apostrophe keeps a spreadsheet from running a cell, as in removed.csv.

const FORMULA = /^'*\s*[=+\-@]/, NUMBER = /^\s*[+-][\d.,]*([eE][+-]?\d+)?\s*$/;
const guard = (text) => (FORMULA.test(text) && !NUMBER.test(text) ? `'${text}` : text);
const unguard = (text) => (text.startsWith("'") && FORMULA.test(text) ? text.slice(1) : text);
const quote = (cell) => `"${guard(String(cell)).replaceAll('"', '""')}"`;

function save() {
  const done = items.filter((item) => item.choice);
  if (!done.length) {
    $("message").textContent = "There is nothing to save yet. Decide on a row first.";
    return;
  }
  const separator = form.decimal === "," ? ";" : ",";
  const lines = [
    ["nnsel_row", "nnsel_decision", ...form.fields.map((field) => field.column), ...form.lead,
     "nnsel_reason", "nnsel_about", "nnsel_check", "nnsel_version"],
    ...done.map(({ row, choice, lead, reason, about, check }) => [
      row, choice.decision, ...form.fields.map((_, at) => choice.values[at] ?? ""), ...lead,
      reason, about, check, version,
    ]),
  ];
  const text = lines.map((line) => `${line.map(quote).join(separator)}\r\n`).join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "reviewed.csv" }).click();
  const isNew = (item) => item.choice.values.some((value) => !classNames.has(value));
  const flag = form.classes && done.some(isNew) ? " --new-labels" : "";
  $("message").textContent =
    `Saved ${count(done.length)} of ${count(items.length)} to your downloads. ` +
    `To apply them: ${document.body.dataset.command}${flag}`;
}

function parse(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\r\n]*))(${separator}|\r?\n|$)`, "g");
  const lines = [[]];
  for (const [, quoted, bare, end] of text.matchAll(cell)) {
    lines.at(-1).push(unguard(quoted?.replaceAll('""', '"') ?? bare));
    if (end !== separator) lines.push([]);
  }
  const named = (line) => Object.fromEntries(lines[0].map((name, at) => [name, line[at] ?? ""]));
  return lines.slice(1).filter((line) => line.length > 1).map(named);
}

function load(text) {
  const lines = parse(text), waiting = Map.groupBy(items, (item) => item.check), step = [];
  if (!lines[0]?.nnsel_check || Number(lines[0].nnsel_version) > version) {
    $("message").textContent = "That file is not one that this page can load. Choose reviewed.csv.";
    return;
  }
  for (const line of lines) {
    const decision = (line.nnsel_decision ?? "").trim().toLowerCase();
    const values = decision === "relabel" ? form.fields.map((field) => line[field.column]) : [];
    const fits = form.lead.includes("nnsel_target") ? [form.fields[0].name] : [undefined];
    const labeled = values.length && values.every(Boolean) && fits.includes(line.nnsel_target);
    if (!labeled && !["keep", "drop"].includes(decision)) continue;
    // Equal rows share a check. Their positions, or else their reasons, tell them apart.
    const equals = waiting.get(line.nnsel_check) ?? [];
    const item = equals.find((each) => String(each.row) === line.nnsel_row) ??
      equals.find((each) => each.reason === line.nnsel_reason) ?? equals[0];
    if (!item) continue;
    equals.splice(equals.indexOf(item), 1);
    step.push([item, item.choice]);
    record(item, { decision, values });
  }
  if (step.length) undoable.push(step);
  filter();
  const rest = step.length < lines.length ? " The others fit no suspect on this page." : "";
  $("message").textContent = `Loaded ${count(step.length)} of ${count(lines.length)}.${rest}`;
}

// ---- Keys and clicks.

const KEYS = {
  a: () => act("accept"), r: () => act("reject"), l: () => act("relabel"), d: () => act("drop"),
  j: () => go(current + 1), arrowdown: () => go(current + 1), arrowright: () => $("next").click(),
  k: () => go(current - 1), arrowup: () => go(current - 1), arrowleft: () => $("previous").click(),
  u: undo, s: save,
};

document.onkeydown = (event) => {
  const key = event.key.toLowerCase(), moves = { arrowdown: 1, arrowup: -1 };
  let handle = event.ctrlKey || event.metaKey ? { z: undo, s: save }[key] : KEYS[key];
  if ($("dialog").open) handle = form.classes && moves[key] && (() => moveChoice(moves[key]));
  else if (event.target.matches("select") && key.startsWith("arrow")) return;
  if (!handle || event.altKey) return;
  event.preventDefault();
  // A key that is held down must not settle rows that nobody has seen.
  if (!(event.repeat && "arlds".includes(key))) handle();
};

$("cards").onclick = (event) => {
  const card = event.target.closest("article"), button = event.target.closest("button");
  if (!card) return;
  go(page + [...$("cards").children].indexOf(card), false);
  button?.blur();
  if (button) act(button.dataset.action);
};
for (const name of ["class", "reason", "state"]) $(name).onchange = filter;
$("previous").onclick = () => go(page - PAGE);
$("next").onclick = () => go(page + PAGE);
$("undo").onclick = undo;
$("save").onclick = save;
$("cancel").onclick = () => $("dialog").close();
$("load").onclick = () => $("file").click();
$("file").onchange = async () => {
  if ($("file").files.length) load(await $("file").files[0].text());
  $("file").value = "";
};
window.onstorage = () => {
  restore();
  go(current, false);
};

document.querySelectorAll("[type='text/plain']").forEach((card, at) => (items[at].card = card));
history.scrollRestoration = "manual";
restore();
addOptions($("class"), form.classes ? items.map((item) => item.label) : []);
addOptions($("reason"), items.map((item) => item.reason));
filter();
