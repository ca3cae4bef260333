"use strict";
// Models' and users' text reaches the page through textContent alone.
const PAGE = 12;
const dialog = document.querySelector("dialog");

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function distinct(values) {
  return [...new Set(values)];
}

function open(trial, answer, texts) {
  const lines = answer.shown?.flatMap(([start, stop]) => texts.slice(start, stop));
  const parts = {
    question: texts[answer.question],
    reply: texts[answer.reply] || "(empty)",
    ruling: texts[answer.ruling],
    evidence: texts[answer.evidence] || "(none)",
    memory: lines ? lines.join("").trim() || "(nothing)" : "(left out of this page)",
  };
  dialog.querySelector("h2").textContent = `${trial.id}, step ${answer.step}`;
  for (const [name, text] of Object.entries(parts)) {
    dialog.querySelector(`[data-part=${name}]`).textContent = text;
  }
  dialog.showModal();
  dialog.scrollTop = 0;
}

function paint(element, mark) {
  Object.assign(element.style, { background: mark.colour, color: mark.ink });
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
  add(add(card, "p"), "strong", { textContent: trial.arm.replaceAll(",", ", ") });
  add(card, "p", { textContent: [trial.title, trial.strategy].filter(Boolean).join(": ") });
  const table = add(add(card, "div", { className: "scrolls" }), "table");
  const turns = distinct(trial.answers.map((answer) => answer.turn)).sort((a, b) => a - b);
  const head = table.createTHead().insertRow();
  add(head, "td", { textContent: "turn" });
  turns.forEach((turn) => add(head, "th", { scope: "col", textContent: turn }));
  const body = table.createTBody();
  for (const probe of distinct(trial.answers.map((answer) => answer.probe))) {
    const row = body.insertRow();
    add(row, "th", { scope: "row", textContent: probe.replaceAll("_", " ") });
    for (const turn of turns) {
      const cell = row.insertCell();
      const answer = trial.answers.find((a) => a.turn === turn && a.probe === probe);
      if (!answer) continue;
      const mark = marks[answer.mark];
      const early = turn < trial.event;
      cell.classList.toggle("early", early);
      const button = add(cell, "button", {
        type: "button",
        className: "cell",
        textContent: answer.letter ?? mark.letter,
        ariaLabel: `${probe}, turn ${turn}${early ? ", before the event" : ""}: ${mark.meaning} ${answer.letter ?? ""}`,
        disabled: !matches(answer),
        onclick: () => choose(answer),
      });
      paint(button, mark);
    }
  }
  moveByArrows(table);
}

for (const section of document.querySelectorAll(".run")) {
  const { texts, trials, marks } = JSON.parse(section.querySelector(".answers").textContent);
  const [form, maps, more] = [".filters", ".maps", ".more"].map((s) => section.querySelector(s));
  const { arm, mark, probe, text } = form.elements;
  const answers = trials.flatMap((trial) => trial.answers);
  distinct(trials.map((t) => t.arm)).forEach((name) => arm.add(new Option(name, name)));
  for (const key of Object.keys(marks).filter((key) => answers.some((a) => a.mark === key))) {
    mark.add(new Option(marks[key].meaning, key));
    const item = add(section.querySelector(".legend"), "li");
    paint(add(item, "span", { className: "cell", textContent: marks[key].letter }), marks[key]);
    item.append(` ${marks[key].meaning}`);
  }
  if (trials.some((trial) => trial.answers.some((a) => a.turn < trial.event))) {
    add(section.querySelector(".legend"), "li", { textContent: "Round cells are from before the event." });
  }
  distinct(answers.map((a) => a.probe)).forEach((name) => probe.add(new Option(name, name)));

  const matches = (answer) =>
    [answer.mark, ""].includes(mark.value) &&
    [answer.probe, ""].includes(probe.value) &&
    texts[answer.reply].toLowerCase().includes(text.value.toLowerCase());
  let waiting = [];

  const drawMore = () => {
    for (const trial of waiting.splice(0, PAGE)) {
      drawMap(maps, trial, marks, matches, (answer) => open(trial, answer, texts));
    }
    more.hidden = !waiting.length;
  };
  const filter = () => {
    waiting = trials.filter((t) => [t.arm, ""].includes(arm.value) && t.answers.some(matches));
    const count = waiting.flatMap((trial) => trial.answers).filter(matches).length;
    section.querySelector(".count").textContent =
      `Answers: ${count}, in trials: ${waiting.length}. Choose a cell, by mouse or arrow keys, for its reply, evidence and memory.`;
    maps.replaceChildren();
    drawMore();
  };
  form.oninput = filter;
  form.onsubmit = (event) => event.preventDefault();
  more.onclick = () => {
    const first = maps.children.length;
    drawMore();
    maps.children[first].querySelector("button:enabled").focus();
  };
  filter();
}
