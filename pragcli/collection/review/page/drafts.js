// Keeps each photo's typed text in the browser until it is saved or discarded.
let prefix = "";

export function open(tableId) {
  prefix = `draft ${tableId} `;
}

export const get = (image) => localStorage.getItem(prefix + image);
export const set = (image, text) => localStorage.setItem(prefix + image, text);
export const drop = (image) => localStorage.removeItem(prefix + image);
