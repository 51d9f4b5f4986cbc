"use strict";
// Everything from the run enters the page as text nodes, never as markup.
const sections = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const FULL_SHADE = 3; // nats
const PAGE = 100; // cards drawn at a time
const FILTERS = {
  all: () => true,
  right: (said) => said.credit === 1,
  wrong: (said) => said.credit < 1,
  wins: (said, literal) => said.credit === 1 && literal.credit < 1,
  losses: (said, literal) => said.credit < 1 && literal.credit === 1,
};

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function contextFigure(trial, context, place) {
  let content;
  if (context.image) {
    content = Object.assign(new Image(), { src: context.image, alt: context.label });
  } else if (context.color) {
    content = element("div", "swatch");
    content.style.background = context.color;
  } else {
    content = element("div", "source", context.text);
  }
  let role = trial.contexts.length > 2 ? `distractor ${place}` : "distractor";
  if (trial.of_classes) role = "not a";
  const label = [place ? role : "target", context.label].filter(Boolean).join(": ");
  return element("figure", place ? "" : "target", element("div", "frame", content),
    element("figcaption", "", label));
}

// Darkens the places of the target that the speaker did not look at for this word.
function showLook(card, said, word) {
  card.querySelector("canvas")?.remove();
  if (!said?.looks) return;
  const shades = atob(said.looks);
  const places = shades.length / said.words.length;
  const side = Math.sqrt(places);
  if (!Number.isInteger(side)) return;
  const canvas = Object.assign(element("canvas", ""), { width: side, height: side });
  const pixels = new ImageData(side, side);
  for (let place = 0; place < places; place++) {
    pixels.data[4 * place + 3] = 0.75 * (255 - shades.charCodeAt(word * places + place));
  }
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  card.querySelector(".target .frame").append(canvas);
}

function shadedWord(card, said, [text, evidence, suppressed], place) {
  if (evidence === null) return [text];
  const shown = text.trim() || text;
  const word = element("span", shown === "(end)" ? "word end" : "word", shown);
  const strength = 0.65 * Math.min(1, Math.abs(evidence) / FULL_SHADE);
  word.style.background = `rgb(${evidence > 0 ? "27 160 90" : "230 110 30"} / ${strength})`;
  word.tabIndex = 0;
  word.onmouseenter = word.onfocus = () => {
    const side = evidence >= 0 ? "the target" : "the distractors";
    card.querySelector(".why").textContent =
      `“${shown}” favours ${side} by ${Math.abs(evidence).toFixed(2)} nats. ` +
      (suppressed.length ? `Suppressed here: ${suppressed.join(", ")}.` : "Nothing was suppressed.");
    showLook(card, said, place);
  };
  word.onmouseleave = word.onblur = () => showLook(card);
  return [shown !== text ? " " : "", word];
}

function verdict(trial, said, system) {
  if (said.credit === undefined) return element("span", "verdict");
  let text = trial.contexts.length > 2 ? `✗ distractor ${said.pick}` : "✗ distractor";
  if (said.credit > 0) text = said.credit === 1 ? "✓ target" : "= a tie";
  const made = element("span", `verdict ${said.credit === 1 ? "right" : "wrong"}`, text);
  made.title = `the pick of ${system.listener}`;
  return made;
}

function trialCard(trial, systems) {
  const card = element("article", trial.contexts[0].text ? "card texts" : "card");
  const lines = systems.map((system) => {
    const said = trial.said[system.said];
    const words = said.words?.flatMap((word, place) => shadedWord(card, said, word, place));
    const name = Object.assign(element("span", "name", system.name), { title: `${system.speaker} ${system.settings}` });
    const cut = said.truncated ? [element("small", "", " … (truncated)")] : [];
    return element("div", "line", name,
      element("span", "caption", ...(words ?? [said.caption]), ...cut), verdict(trial, said, system));
  });
  const contexts = element("div", "contexts",
    ...trial.contexts.map((context, place) => contextFigure(trial, context, place)));
  if (trial.unshown) contexts.append(element("small", "", `and ${trial.unshown} more distractors`));
  const text = element("div", "", element("small", "", [trial.id, trial.about].filter(Boolean).join(" · ")),
    ...lines);
  if (trial.references.length) {
    const kind = currentSection().references === "proxy" ? "References (picked by a model)" : "References";
    text.append(element("details", "note", element("summary", "", kind),
      element("ul", "", ...trial.references.map((reference) => element("li", "", reference)))));
  }
  if (lines.some((line) => line.querySelector(".word"))) text.append(element("p", "why note"));
  card.append(contexts, text);
  return card;
}

const currentSection = () => sections[byId("section").selectedIndex];
const currentSlider = () =>
  currentSection().sliders[byId("system").selectedIndex - currentSection().systems.length];

// The systems to show, the one that the filter is about, and the literal one to compare it with.
function lineUp() {
  const section = currentSection();
  const slider = currentSlider();
  const named = (stop) => ({ ...stop, name: `${slider.method}, ${slider.symbol} ${stop.value}` });
  const isLiteral = (stop) => stop.value === (slider.symbol === "λ" ? 1 : 0);
  const systems = [...section.systems];
  let chosen = systems[byId("system").selectedIndex];
  const { speaker } = chosen ?? slider.stops[0];
  let literal = systems.find((system) => system.method === "literal" && system.speaker === speaker);
  if (slider) {
    if (!literal && slider.stops.some(isLiteral)) {
      systems.push(literal = named(slider.stops.find(isLiteral)));
    }
    const stop = slider.stops[byId("slider").value];
    byId("weight").textContent = `${slider.symbol} ${stop.value}`;
    systems.push(chosen = named(stop));
  }
  return { systems, chosen, literal };
}

function draw() {
  const section = currentSection();
  const { systems, chosen, literal } = lineUp();
  for (const option of byId("filter").options) {
    const compares = ["wins", "losses"].includes(option.value);
    option.disabled = option.value !== "all" && (!chosen.listener || (compares && !literal?.listener));
    if (option.disabled && option.selected) byId("filter").value = "all";
  }
  const passes = FILTERS[byId("filter").value];
  const trials = section.trials.filter((trial) =>
    passes(trial.said[chosen.said], trial.said[literal?.said]));
  const sample = section.trials.length < section.total
    ? `a random sample of ${section.trials.length} of the ${section.total} trials`
    : `all ${section.total} trials`;
  const elsewhere = sections.find((other) => other.sliders.length);
  byId("count").textContent = `The gallery holds ${sample}` +
    (trials.length < section.trials.length ? `, and ${trials.length} pass the filter.` : ".") +
    (chosen.listener ? ` The picks are a model's: ${chosen.listener}.` : "") +
    (elsewhere && !section.sliders.length ? ` The slider is with the swept trials, “${elsewhere.name}”.` : "");
  byId("cards").replaceChildren();
  drawMore(trials, systems);
  byId("legend").hidden = !byId("cards").querySelector(".word");
}

function drawMore(trials, systems) {
  byId("cards").append(...trials.slice(0, PAGE).map((trial) => trialCard(trial, systems)));
  if (trials.length <= PAGE) return;
  const more = element("button", "", "Show more");
  more.onclick = () => {
    more.remove();
    drawMore(trials.slice(PAGE), systems);
  };
  byId("cards").append(more);
}

function chooseSystem() {
  const slider = currentSlider();
  byId("sweep").hidden = !slider;
  if (slider) Object.assign(byId("slider"), { max: slider.stops.length - 1, value: slider.best });
  draw();
}

function chooseSection() {
  const { systems, sliders } = currentSection();
  const names = [...systems.map((s) => s.name), ...sliders.map((s) => `${s.method} of ${s.stops[0].speaker}, swept`)];
  byId("system").replaceChildren(...names.map((name) => new Option(name)));
  const pragmatic = systems.findIndex((system) => system.method !== "literal");
  byId("system").selectedIndex = sliders.length ? systems.length : Math.max(0, pragmatic);
  chooseSystem();
}

byId("section").append(...sections.map((section) => new Option(section.name)));
byId("section").onchange = chooseSection;
byId("system").onchange = chooseSystem;
byId("filter").onchange = byId("slider").oninput = draw;
chooseSection();
