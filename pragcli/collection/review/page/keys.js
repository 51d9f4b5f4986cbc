// Turns keys into actions. Words typed outside the box must never act as shortcuts.
import { byId } from "./dom.js";
import * as editor from "./editor.js";
import { isEnlarged } from "./zoom.js";

const SHORTCUTS = { enter: "accept", e: "edit", u: "undo", arrowleft: "back", arrowright: "skip", "+": "enlarge", "/": "search" };
const isLetter = (key) => /^\p{L}$/u.test(key);
let lastKey = "", lastAction = null;

function inBox(key, isCommand, actions) {
  if (isCommand && key === "a") return editor.selectAll;
  return { enter: actions.accept, escape: editor.discard }[key];
}

function onCard(key, isCommand, actions) {
  if (isCommand) return { z: actions.undo, a: editor.selectAll }[key];
  if (/^[1-9]$/.test(key)) return () => actions.choose(Number(key) - 1);
  if (key === "escape") return editor.discard;
  // A "u" during a wait begins the next caption, unless it follows an Undo.
  if (key === "u" && actions.isBusy() && lastAction !== actions.undo) return null;
  return actions[SHORTCUTS[key]];
}

function atEnd(key, isCommand, actions) {
  const isInWord = lastKey.length === 1 && (!lastAction || lastAction === actions.edit);
  if (isCommand) return key === "z" ? actions.undo : null;
  return { u: isInWord ? null : actions.undo, arrowleft: actions.back, "/": actions.search }[key];
}

function actionFor(event, key, actions) {
  const isCommand = event.ctrlKey || event.metaKey;
  if (event.target === editor.box) return inBox(key, isCommand, actions);
  if (event.target.matches("input") || (key === "enter" && event.target.matches("button, a"))) return null;
  if (!byId("list").hidden) return key === "/" ? actions.search : null;
  const action = (byId("card").hidden ? atEnd : onCard)(key, isCommand, actions);
  if (!action && !isCommand && isLetter(key)) editor.selectAll(); // the letter then lands in the box
  return action;
}

export function listenToKeys(actions) {
  document.onkeydown = (event) => {
    if (event.isComposing || event.altKey || event.key === "Shift" || isEnlarged()) return;
    const key = event.key.toLowerCase(), action = actionFor(event, key, actions);
    [lastKey, lastAction] = [key, action];
    if (!action) return;
    event.preventDefault();
    if (!event.repeat || key.startsWith("arrow")) action();
  };
}
