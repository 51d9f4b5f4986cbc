// Leads a rater through a study: their name, consent, each question, and the end.
"use strict";
const byId = (id) => document.getElementById(id);
const settings = document.body.dataset;
const link = Object.fromEntries(new URLSearchParams(location.search));
const isFromPlatform = Boolean(settings.platform) || settings.participant in link;
// So that a second press does nothing, a screen stays for a while after a press, and the next one waits too.
const HOLD = 600; // milliseconds
const SETTLE = 300;
const PATIENCE = 8000;
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// A browser may deny storage. Then only the convenience is lost.
function stored(storage, key, value) {
  try {
    if (value !== undefined) window[storage].setItem(key, value);
    return window[storage].getItem(key) ?? "";
  } catch {
    return "";
  }
}

// The tab's history holds the name, so a reload keeps it and another tab can't change it.
let rater = history.state?.rater ?? link.rater ?? stored("localStorage", "rater");
let question = null;
let busy = false;
let held = null; // resolves when the screen may change

function show(id) {
  for (const part of document.querySelectorAll("main > form, main > section")) part.hidden = part.id !== id;
  document.querySelector("header").hidden = ["welcome", "declined"].includes(id);
  // Messages follow the buttons that they are about, and so cover nothing.
  const buttons = [...byId(id).querySelectorAll(".answers, #candidates")].at(-1);
  (buttons ?? byId(id)).after(byId("messages"));
  scrollTo(0, 0);
}

function say(id, text) {
  Object.assign(byId(id), { hidden: !text, textContent: text ?? "" });
  if (text) byId("messages").scrollIntoView({ block: "nearest" });
}

// A remark on an answer is read beside its question, which takes no other answer meanwhile.
function remark(text) {
  form.classList.toggle("answered", Boolean(text));
  byId("continue").hidden = !text;
  say("note", text);
  if (text) byId("continue").focus({ preventScroll: true });
  else form.querySelector(".chosen")?.classList.remove("chosen");
}

async function post(path, body) {
  const unreachable = new Error("The server isn't answering. Please try again; nothing will count twice.");
  const response = await fetch(path + settings.query, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE),
  }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  if (!reply) throw unreachable;
  if (!response.ok) throw typeof reply.detail === "string" ? new Error(reply.detail) : unreachable;
  return reply;
}

async function loaded(path, place) {
  const image = made("img", { src: path + settings.query, alt: `Picture ${place + 1}` });
  await Promise.race([image.decode(), pause(4 * PATIENCE).then(() => Promise.reject())]);
  return image;
}

// A question replaces the last one only when all its pictures are there.
async function next(agrees = false, failed = null) {
  await held;
  const asked = await post("api/next", { rater, link, agrees });
  const images = await Promise.all((asked.photos ?? []).map(loaded)).catch(() => null);
  if (!images && failed === asked.ticket) throw new Error("A picture did not load. Please reload the page.");
  if (!images) return next(agrees, asked.ticket); // the server withdraws a photo that it can't read
  question = asked;
  remark(null);
  history.replaceState({ rater }, "");
  // A new tab gets the name only of someone who has agreed and has not finished.
  if (!isFromPlatform) stored("localStorage", "rater", asked.ticket ? rater : "");
  const progress = { intro: "", practice: "Practice: this one doesn't count" }[asked.stage];
  byId("progress").textContent = progress ?? `${asked.done} of ${asked.total} answered`;
  Object.assign(byId("leave"), { textContent: `Not ${rater}?`, hidden: isFromPlatform });
  if (asked.stage === "thanks") return finish(asked.completion);
  if (asked.stage === "intro") return show("intro");
  fillQuestion(asked, images);
  if (textBox) textBox.value = stored("sessionStorage", asked.ticket);
  show(form.id);
  (takesText() ? textBox : form).focus({ preventScroll: true });
}

function finish({ code, url }) {
  byId("code").hidden = !code;
  byId("code").firstElementChild.textContent = code;
  show("thanks");
  if (url) location.assign(url);
}

// Does what a press asks for, and ignores other presses until its result has been seen.
async function attempt(work, hold = HOLD) {
  if (busy) return;
  document.body.classList.toggle("busy", (busy = true));
  held = pause(hold);
  say("trouble", null);
  try {
    await work();
    await pause(SETTLE);
  } catch (error) {
    say("trouble", error.message);
  }
  document.body.classList.toggle("busy", (busy = false));
}

function lengthFault() {
  const [length, longest] = [[...(textBox?.value ?? "")].length, Number(settings.longest)];
  return length > longest ? `That is ${length} characters. Please shorten it to ${longest}.` : null;
}

function send(button) {
  if (form.matches(".answered")) return;
  attempt(async () => {
    if (!button && lengthFault()) throw new Error(lengthFault());
    button?.classList.add("chosen");
    const saving = setTimeout(() => say("saving", "Saving…"), 2 * HOLD);
    try {
      const reply = await post("api/answer", { ticket: question.ticket, ...responseFrom(button) });
      const text = reply.first_stands ? "Your first answer to this question had been saved, and it stands." : reply.feedback;
      await (text ? held.then(() => remark(text)) : next());
    } finally {
      clearTimeout(saving);
      say("saving", null);
      if (!form.matches(".answered")) button?.classList.remove("chosen");
    }
  });
}

function leaveFor(id) {
  if (busy) return;
  history.replaceState({ rater: (rater = "") }, "");
  stored("localStorage", "rater", "");
  byId("rater").value = "";
  say("trouble", null);
  remark(null);
  show(id);
  byId("rater").focus();
}

byId("welcome").addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(() => {
    rater = byId("rater").value.trim();
    return next();
  });
});
byId("leave").addEventListener("click", () => leaveFor("welcome"));
byId("decline").addEventListener("click", () => leaveFor("declined"));
byId("agree").addEventListener("click", () => attempt(() => next(true)));
byId("continue").addEventListener("click", () => attempt(next));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  send(null);
});
form.addEventListener("click", (event) => {
  const button = event.target.closest("[data-answer]");
  if (button) send(button);
});
form.addEventListener("input", () => {
  stored("sessionStorage", question.ticket, textBox.value);
  say("trouble", lengthFault());
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.repeat || event.target === textBox) && !event.isComposing) event.preventDefault();
  if (form.hidden || form.matches(".answered")) return;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (takesText()) {
    // Beside a text box, a letter is text and never a shortcut.
    if (/^\S$/u.test(event.key)) textBox.focus();
    if (event.key === "Enter" && event.target === textBox && !event.repeat) send(null);
  } else if (!event.repeat || event.key.startsWith("Arrow")) {
    const button = buttonFor(event.key);
    if (button && !event.repeat) send(button);
  }
});

if (rater.trim() || isFromPlatform) attempt(next, 0).then(() => question || isFromPlatform || show("welcome"));
else leaveFor("welcome");
