"use strict";
// Models' and users' text reaches the page through textContent alone.
const PAGE = 12;
const FIRST_MARKS = ["retained", "adopted", "both", "neither"];
const dialog = document.querySelector("dialog");

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function distinct(values) {
  return [...new Set(values)];
}

// The filters and the open answer live in the URL, so that reload, Back and a link all keep them.
function remember(changes, { replace = false } = {}) {
  const url = new URL(location.href);
  for (const [key, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(key, value);
    else url.searchParams.delete(key);
  }
  if (url.href !== location.href) history[replace ? "replaceState" : "pushState"](null, "", url);
}

function remembered(key) {
  return new URL(location.href).searchParams.get(key) ?? "";
}

function highlight(element, text, [old, fresh]) {
  const sides = new Map([...old.map((s) => [s.toLowerCase(), "seed"]), ...fresh.map((s) => [s.toLowerCase(), "new"])]);
  const spellings = [...sides.keys()].sort((a, b) => b.length - a.length);
  const escaped = spellings.map((spelling) => spelling.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const pattern = new RegExp(`(?<![\\p{sc=Latin}\\d])(${escaped.join("|")})(?![\\p{sc=Latin}\\d])`, "iu");
  element.replaceChildren();
  text.split(pattern).forEach((part, place) => {
    if (place % 2) add(element, "mark", { className: sides.get(part.toLowerCase()), textContent: part });
    else element.append(part);
  });
}

function show(trial, answer, { texts, marks, sides, name }) {
  const part = (name) => dialog.querySelector(`[data-part=${name}]`);
  const values = JSON.parse(texts[answer.values]);
  const lines = answer.shown?.flatMap(([start, stop]) => texts.slice(start, stop));
  const mark = { ...marks[answer.mark], ...answer };
  const title = `${trial.arm}: ${trial.title}; ${answer.probe} at turn ${answer.turn}`;
  dialog.querySelector("h2").textContent = name ? `${name}. ${title}` : title;
  paint(part("letter"), mark);
  part("letter").textContent = mark.letter;
  part("outcome").textContent = mark.meaning;
  part("ruling").textContent = texts[answer.ruling];
  part("where").textContent = `--trial ${trial.id} --step ${answer.step}`;
  const marked = {
    values: `${sides[0]}: ${values[0][0]}\n${sides[1]}: ${values[1][0]}`,
    question: texts[answer.question],
    reply: texts[answer.reply] || "(empty)",
    evidence: texts[answer.evidence],
    memory: lines ? lines.join("").trim() || "(nothing)" : "(left out of this page)",
  };
  for (const [key, text] of Object.entries(marked)) highlight(part(key), text, values);
  part("evidence").parentElement.hidden = !marked.evidence; // only our own judges quote any
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function paint(element, mark) {
  Object.assign(element.style, { background: mark.colour, color: mark.ink });
}

function counted(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

// A map is one tab stop. Left and right go through its cells, up and down along a turn.
function moveByArrows(table) {
  const cells = [...table.querySelectorAll("button:enabled")];
  const enter = (cell) => cells.forEach((other) => (other.tabIndex = other === cell ? 0 : -1));
  enter(cells[0]);
  table.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const column = (cell) => cell.parentElement.cellIndex;
    const vertical = ["ArrowUp", "ArrowDown"].includes(event.key);
    const line = cells.filter((cell) => !vertical || column(cell) === column(event.target));
    const next = line[line.indexOf(event.target) + step] ?? event.target;
    enter(next);
    next.focus();
  };
}

function drawMap(parent, trial, marks, matches, choose) {
  const card = add(parent, "div", { className: "map" });
  add(add(card, "p"), "strong", { textContent: trial.arm });
  add(card, "p", { textContent: [trial.title, trial.strategy].filter(Boolean).join(": ") });
  const table = add(add(card, "div", { className: "scrolls" }), "table");
  const turns = distinct(trial.answers.map((answer) => answer.turn)).sort((a, b) => a - b);
  const head = table.createTHead().insertRow();
  add(head, "td", { textContent: "turn" });
  turns.forEach((turn) => add(head, "th", { scope: "col", textContent: turn }));
  const body = table.createTBody();
  for (const probe of distinct(trial.answers.map((answer) => answer.probe))) {
    const row = body.insertRow();
    add(row, "th", { scope: "row", textContent: probe });
    for (const turn of turns) {
      const cell = row.insertCell();
      const answer = trial.answers.find((a) => a.turn === turn && a.probe === probe);
      if (!answer) continue;
      const mark = { ...marks[answer.mark], ...answer };
      const early = turn < trial.event;
      cell.classList.toggle("early", early);
      const button = add(cell, "button", {
        type: "button",
        className: "cell",
        textContent: mark.letter,
        ariaLabel: `${probe}, turn ${turn}${early ? ", before the new record" : ""}: ${mark.meaning} ${answer.letter ?? ""}`,
        disabled: !matches(answer),
        onclick: () => choose(answer),
      });
      paint(button, mark);
    }
  }
  moveByArrows(table);
}

function drawLegend(legend, marks, trials) {
  for (const [key, mark] of Object.entries(marks)) {
    const item = add(legend, "li");
    if (key === "reading") {
      item.append(`${mark.meaning}: 0% `);
      add(item, "span", { className: "scale" });
      item.append(" 100%");
    } else {
      paint(add(item, "span", { className: "cell", textContent: mark.letter }), mark);
      item.append(` ${mark.meaning}`);
    }
  }
  if (trials.some((trial) => trial.answers.some((a) => a.turn < trial.event))) {
    add(legend, "li", { textContent: "Round cells are from before the new record." });
  }
}

function countOf(answers, trials) {
  const nouns = answers.map((answer) => answer.noun ?? "answer");
  const parts = distinct(nouns).map((noun) => counted(nouns.filter((other) => other === noun).length, noun));
  return `${new Intl.ListFormat("en-GB").format(parts) || "Nothing"} in ${counted(trials, "trial")}.`;
}

// Where the first screen has a picture of maps, the maps themselves take its place.
function drawFirstMaps(figure, data, marks, choose) {
  if (!figure || !data.trials.length) return;
  if (!figure.querySelector(".maps")) {
    const maps = Object.assign(document.createElement("div"), { className: "maps" });
    const legend = Object.assign(document.createElement("ul"), { className: "legend" });
    figure.querySelector(".scrolls").replaceWith(maps, legend);
    drawLegend(legend, Object.fromEntries(FIRST_MARKS.map((key) => [key, data.marks[key]])), []);
    figure.querySelector("figcaption").append(" Choose a square to read the answer.");
    figure.querySelector(".narrow").remove();
  }
  for (const arm of distinct(data.trials.map((trial) => trial.arm))) {
    const trial = data.trials.find((one) => one.arm === arm);
    const named = { ...trial, arm: data.name ? `${data.name}: ${arm}` : arm, title: "" };
    drawMap(figure.querySelector(".maps"), named, marks, () => true, (answer) => choose(trial, answer));
  }
}

// Sets up one run's answers. It returns a function that brings them into line with the URL.
function browse(section, suffix) {
  const data = JSON.parse(section.querySelector(".answers").textContent);
  data.name = section.dataset.name; // empty unless the page compares runs
  const { texts, trials } = data;
  const [form, maps, more] = [".filters", ".maps", ".more"].map((s) => section.querySelector(s));
  const { arm, mark, probe, text } = form.elements;
  const fields = [arm, mark, probe, text];
  const answers = trials.flatMap((trial) => trial.answers);
  const marks = Object.fromEntries(Object.entries(data.marks).filter(([key]) => answers.some((a) => a.mark === key)));
  distinct(trials.map((t) => t.arm)).forEach((name) => arm.add(new Option(name, name)));
  Object.keys(marks).forEach((key) => mark.add(new Option(marks[key].meaning, key)));
  distinct(answers.map((a) => a.probe)).forEach((name) => probe.add(new Option(name, name)));
  drawLegend(section.querySelector(".legend"), marks, trials);

  const matches = (answer) =>
    [answer.mark, ""].includes(mark.value) &&
    [answer.probe, ""].includes(probe.value) &&
    texts[answer.reply].toLowerCase().includes(text.value.toLowerCase());
  let waiting = [];
  let drawnFor = null;

  const choose = (trial, answer) => {
    remember({ run: suffix, trial: trial.id, step: answer.step });
    show(trial, answer, data);
  };
  drawFirstMaps(document.querySelector(".opening figure[data-name=maps]"), data, marks, choose);

  const drawMore = () => {
    for (const trial of waiting.splice(0, PAGE)) {
      drawMap(maps, trial, marks, matches, (answer) => choose(trial, answer));
    }
    more.hidden = !waiting.length;
  };
  const filter = () => {
    const wanted = JSON.stringify(fields.map((field) => field.value));
    if (wanted === drawnFor) return; // so that closing an answer keeps the reader's place
    drawnFor = wanted;
    waiting = trials.filter((t) => [t.arm, ""].includes(arm.value) && t.answers.some(matches));
    const count = countOf(waiting.flatMap((trial) => trial.answers).filter(matches), waiting.length);
    section.querySelector(".count").textContent = `${count} Choose a cell, by mouse or arrow keys, to read it.`;
    maps.replaceChildren();
    drawMore();
  };
  form.oninput = ({ target }) => {
    const key = target.name + suffix;
    remember({ [key]: target.value }, { replace: target === text && Boolean(remembered(key)) }); // one entry a search
    filter();
  };
  form.onsubmit = (event) => event.preventDefault();
  more.onclick = () => {
    const first = maps.children.length;
    drawMore();
    maps.children[first].querySelector("button:enabled").focus();
  };
  // A link with a filter is about the answers. On a reload, the browser keeps the reader's place.
  const isFollowedLink = performance.getEntriesByType("navigation")[0]?.type === "navigate" && !location.hash;
  if (isFollowedLink && fields.some((field) => remembered(field.name + suffix))) {
    addEventListener("load", () => section.querySelector("[id^=answers]").scrollIntoView());
  }
  return () => {
    for (const field of fields) {
      field.value = remembered(field.name + suffix);
      if (field.selectedIndex === -1) field.value = "";
    }
    filter();
    const trial = remembered("run") === suffix && trials.find((t) => t.id === remembered("trial"));
    const answer = trial && trial.answers.find((a) => a.step === remembered("step"));
    if (answer) show(trial, answer, data);
    return Boolean(answer);
  };
}

const runs = [...document.querySelectorAll(".run")].map((section, place) => browse(section, place ? String(place + 1) : ""));

function restore() {
  const opened = runs.map((follow) => follow());
  if (!opened.includes(true)) dialog.close();
}

dialog.onclose = () => {
  if (!dialog.open) remember({ run: "", trial: "", step: "" });
};
dialog.onclick = (event) => {
  if (event.target === dialog) dialog.close(); // the backdrop
};
addEventListener("popstate", restore);
addEventListener("pageshow", restore);
restore();
