// Keeps the gallery's choices in the address and the history, so that links and Back bring them back.
let lastChanged = null;

// The weight is stored as its value, since another sweep would put it at another place on the slider.
function viewLink(changes) {
  const chosen = ["section", "system", "against", "filter", "search"].map((id) => [id, byId(id).value]);
  const view = { ...Object.fromEntries(chosen), weight: currentStop()?.value ?? "", ...changes };
  return `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value !== ""))}`;
}

function remember() {
  history.replaceState({ link: viewLink(), shown }, "");
}

// Sets the controls, and returns what the link asks for that this report lacks.
function choose(link) {
  const view = new URLSearchParams(link.slice(1)), lacking = [];
  const select = (id, refill) => {
    if ([...byId(id).options].some((option) => option.value === view.get(id))) byId(id).value = view.get(id);
    else if (view.has(id)) lacking.push(`“${view.get(id)}”`);
    refill?.();
  };
  byId("section").selectedIndex = byId("filter").selectedIndex = 0;
  select("section", fillSystems);
  select("system", fillForSystem);
  select("against");
  select("filter");
  if (view.has("weight")) {
    const place = currentSlider()?.stops.findIndex((stop) => stop.value === Number(view.get("weight")));
    if (place >= 0) byId("slider").value = place;
    else lacking.push(`${currentSlider()?.symbol ?? "the weight"} ${view.get("weight")}`);
  }
  byId("search").value = view.get("search") ?? "";
  return lacking;
}

// A step of the history that has no state is new: it follows a link to a view, or to a heading.
function restore() {
  const isLinked = !history.state && location.hash.includes("=");
  const link = history.state?.link ?? (isLinked ? location.hash : viewLink());
  const lacking = choose(link);
  byId("lacking").textContent = `The link asks for ${lacking.join(" and ")}, which this report does not have.`;
  byId("lacking").hidden = !lacking.length;
  shown = history.state?.shown ?? shown;
  lastChanged = null;
  draw();
  remember();
  if (isLinked) byId("gallery").scrollIntoView();
}

// Each choice is a step for Back, and so is a whole stretch of typing or sliding.
function onChange(id, event, refill, redraw = draw) {
  byId(id).addEventListener(event, () => {
    refill?.();
    redraw();
    const step = event === "input" && lastChanged === id ? "replaceState" : "pushState";
    history[step]({ link: viewLink(), shown }, "", viewLink());
    lastChanged = id;
    byId("lacking").hidden = true;
  });
}

onChange("section", "change", fillSystems);
onChange("system", "change", fillForSystem);
onChange("against", "change");
onChange("filter", "change");
onChange("search", "input");
onChange("slider", "input", null, drawInPlace);
onChange("to-sweep", "click", () => {
  byId("section").selectedIndex = sections.findIndex((section) => section.sliders.length);
  fillSystems();
  byId("system").selectedIndex = currentSection().systems.length;
  fillForSystem();
});
addEventListener("popstate", restore);
addEventListener("beforeprint", () => { shown = Infinity; draw(); });
fillSystems();
restore();
