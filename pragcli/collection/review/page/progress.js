// Says how far the review has come, and what is left at its end.
import { link } from "./address.js";
import { collection, find } from "./collection.js";
import { byId, counted, element, number } from "./dom.js";

const LEFT = {
  unreviewed: (count) => `Review the ${counted(count, "photo")} left`,
  warning: (count) => `See ${counted(count, "photo")} with a warning`,
  unsaved: (count) => `See ${counted(count, "photo")} with unsaved text`,
};

export function drawProgress() {
  const { table, photos, undo } = collection, done = photos.size - find({ filter: "unreviewed" }).length;
  byId("table").textContent = table;
  document.title = `Review ${table}`;
  Object.assign(byId("bar"), { max: photos.size, value: done });
  byId("progress").textContent = `${number(done)} of ${number(photos.size)} reviewed`;
  for (const button of document.querySelectorAll(".undo")) {
    button.disabled = !undo;
    button.lastElementChild.textContent = undo?.image.split(/[/\\]/).at(-1) ?? "";
  }
}

export function drawEnd() {
  const { table, photos, missing } = collection, left = find({ filter: "unreviewed" }).length;
  const all = photos.size === 1 ? "The photo is reviewed." : `All ${number(photos.size)} photos are reviewed.`;
  byId("end").classList.toggle("finished", !left);
  byId("verdict").textContent = left ? `${counted(left, "photo")} still to review.` : all;
  byId("next-step").textContent = `Your decisions are in ${table}.`
    + (left ? "" : " You can close this page. To write the captions beside the photos, run pragcap export.")
    + (missing ? ` Left out, as the photo is missing: ${counted(missing, "row")}.` : "");
  byId("remaining").replaceChildren(...Object.entries(LEFT).flatMap(([filter, label]) => {
    const found = find({ filter });
    if (!found.length) return [];
    const href = link({ view: "photo", image: found[0].image, filter });
    return element("a", { href, className: "button main" }, label(found.length));
  }));
}
