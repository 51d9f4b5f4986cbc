// Leads from view to view, and sends the decisions.
import * as address from "./address.js";
import { fetchCard, request } from "./api.js";
import { drawCard } from "./card.js";
import { collection, find, needsLook, reload, takeUp } from "./collection.js";
import { byId, counted, number, once, say } from "./dom.js";
import * as drafts from "./drafts.js";
import * as editor from "./editor.js";
import { listenToKeys } from "./keys.js";
import { drawList } from "./list.js";
import { drawEnd, drawProgress } from "./progress.js";
import { enlarge } from "./zoom.js";

let card = null; // null in the list and at the end
let tour = []; // the photos that Back and Skip go through, as the filter found them at the start
let work = null; // what is under way

const ahead = () => tour.slice(tour.indexOf(card.image) + 1);

function reveal(view, image) {
  const sections = { photo: "card", list: "list", end: "end" };
  for (const [name, id] of Object.entries(sections)) byId(id).hidden = name !== view;
  address.change({ view, image });
  byId("to-list").href = address.link({ ...address.current(), view: "list" });
  byId("to-list").hidden = view === "list";
}

async function showCard(image) {
  const shown = await fetchCard(image);
  await drawCard(shown, decide);
  card = shown;
  if (!tour.includes(image)) tour.unshift(image);
  const place = tour.indexOf(image);
  byId("place").textContent = `Photo ${number(place + 1)} of ${number(tour.length)}`;
  byId("back").disabled = !place;
  reveal("photo", image);
  if (document.activeElement !== editor.box) byId("name").focus({ preventScroll: true });
}

// Shows the first of these photos that still has a row, and returns whether there was one.
async function showFirst(images) {
  for (const image of images) {
    try {
      await showCard(image);
      return true;
    } catch (error) {
      if (error.status !== 404) throw error;
      tour = tour.filter((other) => other !== image);
      collection.photos.delete(image);
    }
  }
  return false;
}

async function showEnd() {
  await reload();
  card = null;
  drawEnd();
  reveal("end");
  byId("verdict").focus();
}

function showList() {
  const last = card?.image;
  card = null;
  reveal("list");
  drawList(last);
  if (matchMedia("(hover: hover)").matches) byId("search").focus({ preventScroll: true });
}

async function followAddress() {
  const wanted = address.current();
  if (wanted.view === "list" && collection.table) showList(); // at once, to take the keys that follow
  const before = JSON.stringify([...collection.photos.values()]);
  await reload();
  if (wanted.view === "list") {
    if (JSON.stringify([...collection.photos.values()]) !== before) showList();
    return;
  }
  const photos = find(wanted);
  tour = photos.map((photo) => photo.image);
  if (wanted.view === "photo" && await showFirst([wanted.image])) return;
  const due = wanted.view === "end" ? [] : photos.filter(needsLook).map((photo) => photo.image);
  if (!await showFirst(due)) await showEnd();
  if (wanted.view === "photo") throw new Error(`${collection.table} has no row for ${wanted.image}, or its photo is gone.`);
}

// Does one thing at a time. Whatever else is asked for meanwhile was meant for a card not yet seen.
function attempt(task) {
  if (work) return;
  editor.wait();
  document.body.ariaBusy = true;
  work = task().then(() => "", (error) => error.message).then((trouble) => {
    const typed = editor.resume(card, !trouble);
    say("trouble", `${trouble}${typed && ` You had typed, for the next photo: ${typed}`}`.trim());
    if (collection.table) drawProgress();
    document.body.ariaBusy = false;
    work = null;
  });
}

async function save(path, body, image) {
  byId("saved").textContent = "Saving…";
  try {
    const reply = await request(path, body);
    takeUp(reply);
    return reply.photos;
  } catch (error) {
    byId("saved").textContent = "Not saved";
    if (error.status === 409 || error.status === 404) {
      await reload();
      if (!await showFirst([image, ...(card ? ahead() : [])])) await showEnd();
    }
    if (error.status === 404 && drafts.get(image)) error.message += ` You had typed: ${drafts.get(image)}`;
    throw error;
  }
}

function decide(caption) {
  if (card) attempt(async () => {
    const { image, state } = card, isTyped = caption === editor.box.value;
    const [saved, ...copies] = await save("api/decide", { image, was: state, caption }, image);
    if (isTyped) drafts.drop(image);
    card.state = { caption: saved.caption, reviewed: true, warning: "" };
    byId("saved").textContent = `Saved ${image}${copies.length ? ` and ${counted(copies.length, "duplicate")}` : ""}`;
    // Someone who goes through reviewed photos again means to see the next of them too.
    const due = ahead().map((next) => collection.photos.get(next)).filter((next) => next && (needsLook(next) || !needsLook(state)));
    if (!await showFirst(due.map((next) => next.image))) await showEnd();
  });
}

function undo() {
  if (collection.undo) attempt(async () => {
    const { decision, image } = collection.undo;
    await save("api/undo", { decision }, image);
    byId("saved").textContent = `Undid ${image}`;
    await showCard(image);
  });
}

const actions = {
  accept: () => decide(editor.box.value),
  choose: (place) => card?.candidates[place] && decide(card.candidates[place]),
  edit: editor.edit,
  undo,
  back: () => attempt(() => showFirst(tour.slice(0, card ? tour.indexOf(card.image) : undefined).reverse())),
  skip: () => attempt(async () => await showFirst(ahead()) || showEnd()),
  enlarge: () => enlarge(card.image),
  search: () => (byId("list").hidden ? byId("to-list").click() : byId("search").focus()),
  isBusy: () => Boolean(work),
};
for (const id of ["edit", "back", "skip"]) byId(id).onclick = actions[id];
for (const button of document.querySelectorAll(".undo")) button.onclick = undo;
byId("accept").onclick = once(actions.accept);
byId("discard").onclick = editor.discard;
listenToKeys(actions);

window.onhashchange = async ({ newURL }) => {
  while (work) await work;
  history.replaceState(null, "", newURL); // which the work under way may have changed
  attempt(followAddress);
};
attempt(followAddress);
