// Holds what the page knows of the whole table, and finds photos in it.
import { request } from "./api.js";
import * as drafts from "./drafts.js";

export const collection = { table: "", missing: 0, photos: new Map(), undo: null };

export const FILTERS = {
  all: { label: "All", admits: () => true },
  unreviewed: { label: "Not reviewed", admits: (photo) => !photo.reviewed },
  warning: { label: "Has a warning", admits: (photo) => Boolean(photo.warning) },
  new: { label: "New since last time", admits: (photo) => photo.new },
  edited: { label: "Edited", admits: (photo) => photo.edited },
  unsaved: { label: "Unsaved text", admits: (photo) => drafts.get(photo.image) !== null },
};

const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

export function takeUp({ photos, undo }) {
  for (const photo of photos) {
    collection.photos.set(photo.image, { ...photo, text: plain(`${photo.image} ${photo.caption}`) });
  }
  collection.undo = undo;
}

export async function reload() {
  const listing = await request("api/photos");
  Object.assign(collection, { table: listing.table, missing: listing.missing, photos: new Map() });
  drafts.open(listing.table_id);
  takeUp(listing);
}

// Returns the photos that pass a filter and have every word of a search, in the review's order.
export function find({ filter = "all", search = "" }) {
  const words = plain(search).split(/\s+/);
  const fits = (photo) => FILTERS[filter].admits(photo) && words.every((word) => photo.text.includes(word));
  return [...collection.photos.values()].filter(fits);
}

export const needsLook = (photo) => !photo.reviewed || Boolean(photo.warning);
