"use strict";
const byId = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const box = byId("caption");
let images = [], place = 0, reviewed = 0, card = null, busy = false;
let decisions = [], storageKey = ""; // decisions are for undo, and outlast a reload

async function request(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, { ...options, signal: AbortSignal.timeout(20000) }).catch(() => {
    throw new Error("The server can't be reached. Start `pragcap review` again, and then try again.");
  });
  const reply = await response.json().catch(() => ({ detail: "The server gave no answer. Please try again." }));
  if (!response.ok) throw Object.assign(new Error(reply.detail), { status: response.status });
  return reply;
}

async function picture(image, text) {
  const img = element("img", { src: `photo?${new URLSearchParams({ image })}`, alt: image });
  await img.decode().catch(() => (img.alt = `${image} can't be shown.`));
  return [img, element("figcaption", { textContent: text })];
}

function facts(shown) {
  const parts = [shown.state.reviewed ? "Reviewed." : ""];
  if (shown.confidence !== null) parts.push(`Confidence ${Math.round(100 * shown.confidence)}%.`);
  if (shown.duplicates.length) parts.push(`A duplicate of ${shown.duplicates.slice(0, 3).join(", ")}.`);
  return parts.join(" ").trim();
}

// A card replaces the last one only when its pictures are there, so that no key decides unseen.
async function show(at) {
  const shown = at < images.length ? await request(`api/card?${new URLSearchParams({ image: images[at] })}`) : null;
  if (shown) {
    const others = shown.look_alikes.map((other) => picture(other.image, other.caption || other.image));
    const [target, ...alike] = await Promise.all([picture(shown.image, shown.image), ...others]);
    byId("target").replaceChildren(...target);
    byId("look-alikes").replaceChildren(...alike.map((parts) => {
      const figure = element("figure");
      figure.append(...parts);
      return figure;
    }));
    byId("look-alikes").parentElement.hidden = !alike.length;
    byId("facts").textContent = facts(shown);
    Object.assign(byId("warning"), { textContent: shown.state.warning, hidden: !shown.state.warning });
    box.value = shown.state.caption;
    byId("candidates").replaceChildren(...shown.candidates.map((text, number) => {
      const button = element("button", { onclick: once(() => decide(text)) });
      button.append(element("kbd", { textContent: number + 1 }), text);
      return button;
    }));
  }
  [place, card] = [at, shown];
  byId("card").hidden = !card;
  byId("end").hidden = Boolean(card);
  byId("progress").textContent = (card ? `Photo ${place + 1} of ${images.length}. ` : "") + `${reviewed} reviewed.`;
  for (const id of ["accept", "edit", "skip"]) byId(id).disabled = !card;
  byId("back").disabled = !place;
  byId("undo").disabled = !decisions.length;
  document.activeElement.blur();
  scrollTo(0, 0);
}

async function attempt(work) {
  if (busy) return;
  busy = true;
  try {
    await work();
    byId("trouble").hidden = true;
  } catch (error) {
    byId("saved").textContent = "";
    Object.assign(byId("trouble"), { hidden: false, textContent: error.message });
  }
  busy = false;
}

async function save(image, was, wanted) {
  byId("saved").textContent = "Saving…";
  const saved = await request("api/decide", { image, was, new: wanted }).catch(async (error) => {
    if (error.status !== 409) throw error;
    await show(Math.max(0, images.indexOf(image)));
    if (wanted.caption !== was.caption) error.message += ` You had: ${wanted.caption}`;
    throw error;
  });
  reviewed += saved.reviewed - was.reviewed;
  return saved;
}

function remember() {
  sessionStorage.setItem(storageKey, JSON.stringify(decisions.slice(-500)));
}

function decide(caption) {
  if (card) attempt(async () => {
    if (!caption.trim()) throw new Error("The caption is empty. Press E and type one, or skip the photo.");
    const { image, state: was } = card;
    card.state = await save(image, was, { caption, reviewed: true, warning: "" });
    decisions.push({ image, was, saved: card.state });
    remember();
    byId("saved").textContent = `Saved ${image}`;
    await show(place + 1);
  });
}

function undo() {
  if (decisions.length) attempt(async () => {
    const { image, was, saved } = decisions.at(-1);
    await save(image, saved, was).catch((error) => {
      if (error.status < 500) decisions.pop(); // the file has moved on, so this can never be undone
      throw error;
    });
    decisions.pop();
    remember();
    byId("saved").textContent = `Undid ${image}`;
    await show(Math.max(0, images.indexOf(image)));
  });
}

function edit() {
  box.focus();
  box.setSelectionRange(box.value.length, box.value.length);
}

function move(by) {
  if (place + by >= 0 && place + by <= images.length) attempt(() => show(place + by).catch((error) => {
    if (error.status !== 422 || !/no longer has a row/.test(error.message)) throw error;
    images.splice(place + by, 1);
    return show(by < 0 ? place - 1 : place + 1);
  }));
}

// A double click's second half would fall on the next photo.
const once = (action) => (event) => event.detail < 2 && action();
const actions = { accept: () => decide(box.value), edit, undo, back: () => move(-1), skip: () => move(1) };
const keys = { enter: "accept", e: "edit", u: "undo", arrowleft: "back", arrowright: "skip" };
for (const [id, action] of Object.entries(actions)) byId(id).onclick = id === "accept" ? once(action) : action;

document.onkeydown = (event) => {
  const key = event.key.toLowerCase(), command = event.ctrlKey || event.metaKey;
  let action = null;
  if (event.isComposing || event.altKey) return;
  if (event.target === box) {
    if (key === "enter") action = actions.accept;
    if (key === "escape") action = () => { box.value = card.state.caption; box.blur(); };
  } else if (command) {
    if (key === "z") action = undo;
  } else if (!(key === "enter" && event.target.tagName === "BUTTON")) {
    const candidate = /^[1-9]$/.test(key) && card?.candidates[key - 1];
    action = candidate ? () => decide(candidate) : actions[keys[key]];
  }
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) action();
};
window.onbeforeunload = (event) => {
  if (card && box.value !== card.state.caption) event.preventDefault();
};

attempt(async () => {
  const order = await request("api/order");
  ({ images, reviewed } = order);
  byId("table").textContent = order.table;
  decisions = JSON.parse(sessionStorage.getItem(storageKey = `undo ${order.table}`) ?? "[]");
  await show(0);
});
