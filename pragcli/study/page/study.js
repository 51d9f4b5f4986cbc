"use strict";
const byId = (id) => document.getElementById(id);
let rater = new URLSearchParams(location.search).get("rater") ?? localStorage.getItem("rater");
let question = null;
let busy = false;

function show(id) {
  for (const part of document.querySelectorAll("main > form, main > section")) part.hidden = part.id !== id;
  document.querySelector("header").hidden = id === "welcome";
}

async function post(path, body) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, request).catch(() => {
    throw new Error("The server can't be reached. Please try again; nothing will count twice.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.detail);
  return reply;
}

async function loaded(src, place) {
  const image = Object.assign(new Image(), { src, alt: `Picture ${place + 1}` });
  await image.decode().catch(() => {
    throw new Error("A picture did not load. Please reload the page.");
  });
  return image;
}

// A question replaces the last one only when all its pictures are there.
async function next() {
  const asked = await post("api/next", { rater });
  const images = await Promise.all((asked.photos ?? []).map(loaded));
  question = asked;
  byId("progress").textContent = `${asked.done} of ${asked.total} answered`;
  byId("leave").textContent = `Not ${rater}?`;
  show(asked.ticket ? asked.task : "thanks");
  if (asked.ticket && asked.task === "choice") {
    byId("caption").textContent = asked.caption;
    byId("candidates").replaceChildren(...images.map((image, place) => {
      const button = document.createElement("button");
      button.append(image, String((place + 1) % 10));
      button.onclick = (event) => event.detail < 2 && send({ choice: place }); // not a double click's second
      return button;
    }));
  } else if (asked.ticket) {
    document.querySelector("#target div").replaceChildren(images[0]);
    document.querySelector("#others div").replaceChildren(...images.slice(1));
    byId("text").value = "";
    byId("text").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

async function attempt(work) {
  if (busy) return;
  busy = true;
  try {
    await work();
    byId("trouble").hidden = true;
  } catch (error) {
    Object.assign(byId("trouble"), { hidden: false, textContent: error.message });
  }
  busy = false;
}

function send(answer) {
  attempt(async () => {
    await post("api/answer", { ticket: question.ticket, ...answer });
    await next();
  });
}

function welcome() {
  localStorage.removeItem("rater");
  show("welcome");
  byId("rater").focus();
}

byId("welcome").onsubmit = (event) => {
  event.preventDefault();
  localStorage.setItem("rater", rater = byId("rater").value.trim());
  attempt(next);
};
byId("justify").onsubmit = (event) => {
  event.preventDefault();
  send({ text: byId("text").value });
};
byId("text").onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  byId("justify").requestSubmit();
};
byId("too-hard").onclick = (event) => event.detail < 2 && send({ too_hard: true });
byId("leave").onclick = welcome;
document.onkeydown = (event) => {
  if (byId("choice").hidden || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const keys = question.photos.length === 2 ? { ArrowLeft: "1", ArrowRight: "2" } : {};
  const place = [..."1234567890"].indexOf(keys[event.key] ?? event.key);
  if (place >= 0 && place < question.photos.length) send({ choice: place });
};

if (rater) attempt(next).then(() => question || show("welcome"));
else welcome();
