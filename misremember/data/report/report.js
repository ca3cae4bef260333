"use strict";
// Models' and users' text reaches the page through textContent alone.
const MARKS = JSON.parse(document.getElementById("marks").textContent);
const PAGE = 12;
const dialog = document.querySelector("dialog");

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function distinct(values) {
  return [...new Set(values)];
}

function open(trial, answer, texts, estimated) {
  const lines = answer.shown?.flatMap(([start, stop]) => texts.slice(start, stop));
  const isEstimate = estimated && answer.mark !== "not scored";
  const parts = {
    question: texts[answer.question],
    reply: texts[answer.reply] || "(empty)",
    ruling: texts[answer.ruling] + (isEstimate ? " (the rules judge's levels are estimates)" : ""),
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

function drawMap(parent, trial, matches, choose) {
  const card = add(parent, "div", { className: "map" });
  add(add(card, "p"), "strong", { textContent: trial.arm.replaceAll(",", ", ") });
  add(card, "p", { textContent: [trial.title, trial.strategy].filter(Boolean).join(": ") });
  const table = add(add(card, "div", { className: "scrolls" }), "table");
  const turns = distinct(trial.answers.map((answer) => answer.turn));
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
      const mark = MARKS[answer.mark];
      const button = add(cell, "button", {
        type: "button",
        className: "cell",
        textContent: mark.letter,
        ariaLabel: `${probe}, turn ${turn}: ${mark.meaning}`,
        disabled: !matches(answer),
        onclick: () => choose(answer),
      });
      Object.assign(button.style, { background: mark.colour, color: mark.ink });
    }
  }
}

for (const section of document.querySelectorAll(".run")) {
  const { texts, trials } = JSON.parse(section.querySelector(".answers").textContent);
  const [form, maps, more] = [".filters", ".maps", ".more"].map((s) => section.querySelector(s));
  const { arm, mark, probe, text } = form.elements;
  const answers = trials.flatMap((trial) => trial.answers);
  distinct(trials.map((t) => t.arm)).forEach((name) => arm.add(new Option(name, name)));
  distinct(answers.map((a) => a.mark)).forEach((key) => mark.add(new Option(MARKS[key].meaning, key)));
  distinct(answers.map((a) => a.probe)).forEach((name) => probe.add(new Option(name, name)));

  const matches = (answer) =>
    [answer.mark, ""].includes(mark.value) &&
    [answer.probe, ""].includes(probe.value) &&
    texts[answer.reply].toLowerCase().includes(text.value.toLowerCase());
  let waiting = [];

  const drawMore = () => {
    for (const trial of waiting.splice(0, PAGE)) {
      drawMap(maps, trial, matches, (answer) => open(trial, answer, texts, section.dataset.estimates));
    }
    more.hidden = !waiting.length;
  };
  const filter = () => {
    waiting = trials.filter((t) => [t.arm, ""].includes(arm.value) && t.answers.some(matches));
    const count = waiting.flatMap((trial) => trial.answers).filter(matches).length;
    section.querySelector(".count").textContent =
      `Answers: ${count}, in trials: ${waiting.length}. Choose a cell for its reply, evidence and memory.`;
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
