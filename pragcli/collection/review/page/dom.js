// Finds and makes elements. Text is always added as text, never as markup.
export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const say = (id, text) => Object.assign(byId(id), { textContent: text, hidden: !text });
export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// A double click's second half would fall on the next photo.
export const once = (action) => (event) => event.detail < 2 && action();
