// Draws one trial. Everything from the run enters the page as text nodes, never as markup.
const byId = (id) => document.getElementById(id);
const RIGHT = 100; // a listener's credit, in per cent, for picking the target alone
const FULL_SHADE = 3; // nats
const TELLING = Math.log(1.2); // a word that moves the odds by less is not worth a remark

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

function remark(word, evidence, suppressed) {
  const odds = Math.exp(Math.abs(evidence));
  const times = odds > 1000 ? "over 1,000" : odds.toFixed(odds < 10 ? 1 : 0);
  const [more, less] = evidence > 0 ? ["the target", "a distractor"] : ["a distractor", "the target"];
  const subject = word === "(end)" ? "Ending here" : `“${word}”`;
  return [
    `${subject} is ${times} times as likely for ${more} as for ${less}.`,
    suppressed.length && `The speaker would sooner have said ${suppressed.map((w) => `“${w}”`).join(" or ")} ` +
      "here, but that fits the distractors too.",
  ].filter(Boolean).join(" ");
}

function shadedWord(card, said, [text, evidence, suppressed], place) {
  if (evidence === null) return [text];
  const shown = text.trim() || text;
  const why = Math.abs(evidence) >= TELLING ? remark(shown, evidence, suppressed) : "";
  if (shown === "(end)" && !why) return [];
  const word = element("span", [why && "word", shown === "(end)" && "end"].filter(Boolean).join(" "), shown);
  if (why) {
    const strength = 0.65 * Math.min(1, Math.abs(evidence) / FULL_SHADE);
    word.style.background = `rgb(${evidence > 0 ? "27 160 90" : "230 110 30"} / ${strength})`;
    word.tabIndex = 0;
  }
  word.onmouseenter = word.onfocus = () => {
    const line = card.querySelector(".why");
    if (line) line.textContent = why;
    showLook(card, said, place);
  };
  word.onmouseleave = word.onblur = () => showLook(card);
  return [shown !== text ? " " : "", word];
}

function verdict(trial, system) {
  const credit = system.credits[trial.place], pick = system.picks[trial.place];
  if (credit === null) return element("span", "verdict");
  let text = trial.contexts.length > 2 && pick ? `✗ distractor ${pick}` : "✗ distractor";
  if (credit > 0) text = credit === RIGHT ? "✓ target" : "= a tie";
  const made = element("span", `verdict ${credit === RIGHT ? "right" : "wrong"}`, text);
  made.title = `the pick of ${system.listener}`;
  return made;
}

function trialCard(section, trial, systems) {
  const card = element("article", trial.contexts[0].text ? "card texts" : "card");
  const listeners = new Set(systems.map((system) => system.listener).filter(Boolean));
  const lines = systems.map((system) => {
    const said = trial.said[system.said];
    const name = Object.assign(element("span", "name", system.name), { title: system.origin });
    if (listeners.size > 1 && system.listener) name.append(element("small", "", ` by ${system.listener}`));
    if (!said) {
      const reason = `No caption: this row has only ${system.count} of the trials.`;
      return element("div", "line", name, element("span", "caption note", reason));
    }
    const words = said.words?.flatMap((word, place) => shadedWord(card, said, word, place));
    const cut = said.truncated ? [element("small", "", " … (truncated)")] : [];
    return element("div", "line", name,
      element("span", "caption", ...(words ?? [said.caption]), ...cut), verdict(trial, system));
  });
  const contexts = element("div", "contexts",
    ...trial.contexts.map((context, place) => contextFigure(trial, context, place)));
  if (trial.unshown) contexts.append(element("small", "", `and ${trial.unshown} more distractors`));
  const link = Object.assign(element("a", "", trial.id), { href: viewLink({ search: trial.id, filter: "all" }) });
  const skip = element("button", "skip", "Skip to the next trial");
  skip.onclick = () => (card.nextElementSibling?.querySelector(".skip") ?? card.nextElementSibling)?.focus();
  const text = element("div", "", skip, element("small", "", link, trial.about ?? ""), ...lines);
  if (trial.references.length) {
    const kind = section.references === "proxy" ? "References (picked by a model)" : "References";
    text.append(element("details", "note", element("summary", "", kind),
      element("ul", "", ...trial.references.map((reference) => element("li", "", reference)))));
  }
  if (lines.some((line) => line.querySelector(".word"))) text.append(element("p", "why note"));
  card.dataset.trial = trial.id;
  card.append(contexts, text);
  return card;
}
