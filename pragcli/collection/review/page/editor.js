// Runs the caption's box. Text typed while a card loads is meant for that card, and waits for it.
import { byId } from "./dom.js";
import * as drafts from "./drafts.js";

export const box = byId("caption");
let card = null, isWaiting = false;
let ahead = null; // set once typing has begun during the wait

function keepDraft() {
  const isDraft = box.value !== card.state.caption;
  if (isDraft) drafts.set(card.image, box.value);
  else drafts.drop(card.image);
  byId("draft").hidden = !isDraft;
}

export function wait() {
  isWaiting = true;
  box.blur();
}

// Ends the wait with a card, or with none. Returns any text that was typed and now has no place.
export function resume(shown, takesTyping) {
  const typing = ahead, typed = ahead ? box.value : "";
  [card, isWaiting, ahead] = [shown, false, null];
  if (!card) return typed;
  const text = drafts.get(card.image) ?? card.state.caption;
  box.value = typing && takesTyping ? (typing.replaces && typed ? "" : text) + typed : text;
  if (typing?.replaces && !typed) box.select();
  byId("stored").textContent = card.state.caption;
  keepDraft();
  return takesTyping ? "" : typed;
}

export function edit() {
  box.focus();
  box.setSelectionRange(box.value.length, box.value.length);
}

export function selectAll() {
  box.focus();
  box.select();
  if (ahead) ahead.replaces = true;
}

export function discard() {
  box.blur();
  if (isWaiting) {
    ahead = null;
  } else {
    box.value = card.state.caption;
    keepDraft();
  }
}

box.onfocus = () => {
  if (isWaiting && !ahead) [ahead, box.value] = [{ replaces: false }, ""];
};
box.oninput = () => isWaiting || keepDraft();
