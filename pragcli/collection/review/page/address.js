// Keeps the view in the address, so that it outlasts a reload and can be linked to.
import { FILTERS } from "./collection.js";

export function current() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const filter = Object.hasOwn(FILTERS, parts.get("show")) ? parts.get("show") : "all";
  const view = ["list", "photo", "end"].find((name) => parts.has(name));
  return { view, image: parts.get("photo") ?? "", filter, search: parts.get("search") ?? "" };
}

export function link({ view, image = "", filter = "all", search = "" }) {
  const parts = new URLSearchParams({ [view]: view === "photo" ? image : "" });
  if (filter !== "all") parts.set("show", filter);
  if (search) parts.set("search", search);
  return `#${parts}`;
}

export const change = (parts) => history.replaceState(null, "", link({ ...current(), ...parts }));
