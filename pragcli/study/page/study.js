// Leads a rater through a study: their name, consent, each question, and the end.
"use strict";
const byId = (id) => document.getElementById(id);
const settings = document.body.dataset;
const link = Object.fromEntries(new URLSearchParams(location.search));
const isFromPlatform = Boolean(settings.platform) || settings.idParameters.split(" ").some((name) => name in link);
const HOLD = 600; // milliseconds for which an answered question stays, so that a second press does nothing
const PATIENCE = 8000;
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// A browser may deny storage, as in a platform's frame. Then only the convenience is lost.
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

function show(id) {
  for (const part of document.querySelectorAll("main > form, main > section")) part.hidden = part.id !== id;
  document.querySelector("header").hidden = ![form.id, "thanks"].includes(id);
  scrollTo(0, 0);
}

function say(id, text) {
  Object.assign(byId(id), { hidden: !text, textContent: text ?? "" });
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
  const asked = await post("api/next", { rater, link, agrees });
  const images = await Promise.all((asked.photos ?? []).map(loaded)).catch(() => null);
  if (!images && failed === asked.ticket) throw new Error("A picture did not load. Please reload the page.");
  if (!images) return next(agrees, asked.ticket); // the server withdraws a photo that it can't read
  question = asked;
  history.replaceState({ rater }, "");
  const progress = `${asked.done} of ${asked.total} answered`;
  byId("progress").textContent = asked.stage === "practice" ? "Practice: this one doesn't count" : progress;
  Object.assign(byId("leave"), { textContent: `Not ${rater}?`, hidden: isFromPlatform });
  if (asked.stage === "thanks") return finish(asked.completion);
  if (!asked.ticket) {
    byId("preview").hidden = !(byId("begin").hidden = asked.stage === "preview");
    return show("intro");
  }
  fillQuestion(asked, images);
  if (textBox) textBox.value = stored("sessionStorage", asked.ticket);
  show(form.id);
  (textBox?.offsetParent ? textBox : form).focus({ preventScroll: true });
}

function finish({ code, url, form: handIn }) {
  byId("code").hidden = !code;
  byId("code").firstElementChild.textContent = code;
  if (handIn) {
    Object.assign(byId("hand-in"), { action: handIn.action, hidden: false });
    const fields = Object.entries(handIn.fields).map(([name, value]) => made("input", { type: "hidden", name, value }));
    byId("hand-in").append(...fields);
  }
  show("thanks");
  if (url) location.assign(url);
}

async function attempt(work) {
  if (busy) return;
  busy = true;
  say("trouble", null);
  try {
    await work();
  } catch (error) {
    say("trouble", error.message);
  }
  busy = false;
}

function lengthFault() {
  const [length, longest] = [[...(textBox?.value ?? "")].length, Number(settings.longest)];
  return length > longest ? `That is ${length} characters. Please shorten it to ${longest}.` : null;
}

function send(button) {
  attempt(async () => {
    const [response, began] = [responseFrom(button), performance.now()];
    if (!button && lengthFault()) throw new Error(lengthFault());
    button?.classList.add("chosen");
    form.classList.add("busy");
    const saving = setTimeout(() => (byId("saving").hidden = false), HOLD + 100);
    try {
      const reply = await post("api/answer", { ticket: question.ticket, ...response });
      await pause(began + HOLD - performance.now());
      const stands = reply.first_stands && "Your first answer to the last question had been saved, and it stands.";
      await next();
      say("note", stands || reply.feedback);
      if (performance.now() - began > 2 * HOLD) await pause(HOLD / 2); // an impatient press may follow a wait
    } finally {
      clearTimeout(saving);
      button?.classList.remove("chosen");
      byId("saving").hidden = true;
      form.classList.remove("busy");
    }
  });
}

function welcome() {
  history.replaceState({ rater: (rater = "") }, "");
  stored("localStorage", "rater", "");
  say("note", null);
  show("welcome");
  byId("rater").focus();
}

byId("welcome").onsubmit = (event) => {
  event.preventDefault();
  rater = byId("rater").value.trim();
  attempt(() => next().then(() => stored("localStorage", "rater", rater)));
};
byId("leave").onclick = () => busy || welcome();
byId("agree").onclick = () => attempt(() => next(true));
byId("decline").onclick = () => show("declined");
form.onsubmit = (event) => {
  event.preventDefault();
  send(null);
};
form.onclick = (event) => {
  const button = event.target.closest("[data-answer]");
  if (button && event.detail < 2) send(button); // not a double click's second
};
form.onmousedown = (event) => busy && event.preventDefault(); // or it would outline another answer
form.oninput = () => {
  stored("sessionStorage", question.ticket, textBox.value);
  say("trouble", lengthFault());
};
document.onkeydown = (event) => {
  if (form.hidden || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === textBox) {
    if (event.key === "Enter") event.preventDefault();
    if (event.key === "Enter" && !event.repeat) send(null);
  } else if (!event.repeat || event.key.startsWith("Arrow")) {
    const button = buttonFor(event.key);
    if (button && !event.repeat) send(button);
  }
};

if (rater.trim() || isFromPlatform) attempt(next).then(() => question || isFromPlatform || show("welcome"));
else welcome();
