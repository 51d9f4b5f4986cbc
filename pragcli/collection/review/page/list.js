// Draws the grid of photos, with its search and filters. Only the part in view is drawn.
import * as address from "./address.js";
import { photoUrl } from "./api.js";
import { collection, FILTERS, find } from "./collection.js";
import { byId, counted, element, number } from "./dom.js";

const AT_ONCE = 48;
const TAGS = { warning: "Warning", new: "New", edited: "Edited", unsaved: "Unsaved text" };
let found = [];

function tile(photo) {
  const tags = Object.entries(TAGS).filter(([filter]) => FILTERS[filter].admits(photo));
  if (photo.reviewed) tags.unshift(["reviewed", "Reviewed"]);
  else if (photo.risk !== null) tags.unshift(["risk", `Risk ${Math.round(100 * photo.risk)}%`]);
  const href = address.link({ ...address.current(), view: "photo", image: photo.image });
  return element("li", {}, element("a", { href },
    element("img", { loading: "lazy", src: photoUrl(photo.image, "small"), alt: "" }),
    element("span", { className: "text" }, photo.caption || "No caption"),
    element("small", {}, photo.image),
    element("span", { className: "tags" }, ...tags.map(([kind, text]) => element("span", { className: `tag ${kind}` }, text))),
  ));
}

function drawMore(count = AT_ONCE) {
  const drawn = byId("grid").childElementCount;
  byId("grid").append(...found.slice(drawn, drawn + count).map(tile));
  byId("more").hidden = drawn + count >= found.length;
}

function narrow(parts) {
  address.change(parts);
  drawList();
}

const buttons = Object.keys(FILTERS).map((filter) =>
  element("button", { type: "button", value: filter, onclick: () => narrow({ filter }) }));

// With `image`, the grid opens at that photo.
export function drawList(image) {
  const { filter, search } = address.current();
  for (const button of buttons) {
    const count = find({ filter: button.value, search }).length;
    button.replaceChildren(`${FILTERS[button.value].label} `, element("b", {}, number(count)));
    button.ariaPressed = button.value === filter;
    button.hidden = button.value === "unsaved" && !count && filter !== "unsaved";
  }
  found = find({ filter, search });
  const missing = collection.missing ? ` Left out, as the photo is missing: ${counted(collection.missing, "row")}.` : "";
  byId("found").textContent = (found.length ? `${counted(found.length, "photo")}.` : "No photo matches.") + missing;
  if (byId("search").value !== search) byId("search").value = search;
  const place = found.findIndex((photo) => photo.image === image);
  byId("grid").replaceChildren();
  drawMore(AT_ONCE + Math.max(0, place));
  byId("list").scrollTo(0, 0);
  byId("grid").children[place]?.scrollIntoView({ block: "nearest" });
}

byId("filters").append(...buttons);
byId("search").oninput = (event) => narrow({ search: event.target.value });
byId("finder").onsubmit = (event) => {
  event.preventDefault();
  byId("grid").querySelector("a")?.focus();
};
byId("more").onclick = () => drawMore();
new IntersectionObserver((seen) => seen.at(-1).isIntersecting && drawMore(), { root: byId("list"), rootMargin: "600px" })
  .observe(byId("more"));
