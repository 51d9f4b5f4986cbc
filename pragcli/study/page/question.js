// Fills a task's template, and reads a rater's response from it.
"use strict";
const form = document.querySelector(".question");
const textBox = form.querySelector("textarea");
const takesText = () => Boolean(textBox?.offsetParent); // whether the box is shown
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

function answerButton(place, count, ...content) {
  const button = made("button", { type: "button" });
  const keys = [count <= 10 && String((place + 1) % 10), count === 2 && ["arrowleft", "arrowright"][place]];
  Object.assign(button.dataset, { answer: JSON.stringify({ choice: place }), keys: keys.filter(Boolean).join(" ") });
  button.append(...content);
  return button;
}

function wordButton(word) {
  const button = made("button", { type: "button", className: "word", textContent: word });
  const mark = (isMarked) => button.setAttribute("aria-pressed", isMarked);
  mark(false);
  button.addEventListener("click", () => mark(button.getAttribute("aria-pressed") === "false"));
  return button;
}

// What each data-fill attribute of a template stands for.
const FILLS = {
  "caption": (asked) => (asked.caption ? [asked.caption] : []),
  "asks": (asked) => [asked.asks],
  "target": (_, images) => images.slice(0, 1),
  "others": (_, images) => images.slice(1),
  "word-buttons": (asked) => asked.words.map(wordButton),
  "photo-buttons": (_, images) =>
    images.map((image, place) => answerButton(place, images.length, image, String((place + 1) % 10))),
  "option-buttons": ({ options }) => options.map((text, place) => answerButton(place, options.length, text)),
};

function fillQuestion(asked, images) {
  for (const part of form.querySelectorAll("[data-fill]")) {
    part.replaceChildren(...FILLS[part.dataset.fill](asked, images));
  }
  for (const part of form.querySelectorAll("[data-unless]")) part.hidden = asked[part.dataset.unless].length > 0;
}

function responseFrom(button) {
  const words = [...form.querySelectorAll(".word")];
  const marked = words.flatMap((word, place) => (word.getAttribute("aria-pressed") === "true" ? [place] : []));
  return button ? { marked, ...JSON.parse(button.dataset.answer) } : { marked, text: textBox?.value ?? "" };
}

// Returns the answer button that a key stands for. Arrows otherwise move between words.
function buttonFor(key) {
  const words = [...form.querySelectorAll(".word")];
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step && words.length) {
    const from = words.indexOf(document.activeElement);
    words.at(from < 0 ? Math.min(step, 0) : (from + step) % words.length).focus();
    return null;
  }
  const buttons = [...form.querySelectorAll("[data-keys]")];
  return buttons.find((button) => button.dataset.keys.split(" ").includes(key.toLowerCase()));
}
