// Chooses the gallery's cards. The address holds the view, so that links and Back bring it back.
const sections = JSON.parse(byId("data").textContent);
const PAGE = 100; // cards drawn at a time
const FILTERS = {
  all: () => true,
  right: (said) => said?.credit === 1,
  wrong: (said) => said?.credit < 1,
  wins: (said, literal) => said?.credit === 1 && literal?.credit < 1,
  losses: (said, literal) => said?.credit < 1 && literal?.credit === 1,
};
const FIELDS = ["section", "system", "filter", "slider", "search"];
let shown = PAGE;

const currentSection = () => sections[byId("section").selectedIndex];
const sweptPlace = () => byId("system").selectedIndex - currentSection().systems.length;
const currentSlider = () => currentSection().sliders[Math.max(0, sweptPlace())];

// The systems to show, the one that the filter is about, and the literal one to compare it with.
function lineUp() {
  const slider = currentSlider();
  const named = (stop) => ({ ...stop, name: `${slider.method}, ${slider.symbol} ${stop.value}` });
  const systems = [...currentSection().systems];
  let chosen = systems[byId("system").selectedIndex];
  const { speaker } = chosen ?? slider.stops[0];
  let literal = systems.find((system) => system.method === "literal" && system.speaker === speaker);
  if (slider) {
    const plain = slider.stops.find((stop) => stop.value === (slider.symbol === "λ" ? 1 : 0));
    if (!literal && plain?.speaker === speaker) systems.push(literal = named(plain));
    const stop = slider.stops[byId("slider").value];
    byId("weight").textContent = `${slider.symbol} ${stop.value}`;
    systems.push(named(stop));
    chosen ??= systems.at(-1);
  }
  return { systems, chosen, literal };
}

// Returns why the filter can't apply to the chosen system, if it can't.
function obstacle(filter, chosen, literal) {
  if (filter === "all") return "";
  if (!chosen.listener) return `No listener's picks are known for “${chosen.name}”`;
  const compares = ["wins", "losses"].includes(filter);
  return compares && !literal?.listener ? `“${chosen.name}” has no scored literal row to be compared with` : "";
}

function matching(trials, systems) {
  const query = byId("search").value.trim().toLowerCase();
  const exact = trials.filter((trial) => trial.id.toLowerCase() === query);
  if (exact.length) return exact;
  return trials.filter((trial) => {
    const texts = [trial.id, trial.about, ...trial.contexts.flatMap((context) => [context.label, context.text]),
      ...systems.map((system) => trial.said[system.said]?.caption)];
    const text = texts.join(" ").toLowerCase();
    return query.split(/\s+/).every((word) => text.includes(word));
  });
}

function draw() {
  const section = currentSection(), filter = byId("filter").value;
  const { systems, chosen, literal } = lineUp();
  const why = obstacle(filter, chosen, literal);
  const passes = why ? FILTERS.all : FILTERS[filter];
  const trials = matching(section.trials, systems)
    .filter((trial) => passes(trial.said[chosen.said], trial.said[literal?.said]));
  const isSample = section.trials.length < section.total;
  const sample = isSample
    ? `a random sample of ${section.trials.length} of the ${section.total} trials`
    : `all ${section.total} trials`;
  byId("count").textContent = `The gallery holds ${sample}` +
    (trials.length < section.trials.length ? `, and ${trials.length} pass the filter.` : ".") +
    (isSample && !trials.length ? " `pragcap report --limit N` takes more." : "") +
    (why ? ` ${why}, so the filter is not applied.` : "") +
    (chosen.listener ? ` The picks are a model's: ${chosen.listener}.` : "");
  byId("count").className = why ? "warning" : "note";
  byId("cards").replaceChildren(...trials.slice(0, shown).map((trial) => trialCard(section, trial, systems)));
  if (trials.length > shown) {
    const more = element("button", "more", "Show more");
    more.onclick = () => { shown += PAGE; drawInPlace(); };
    byId("cards").append(more);
  }
  byId("legend").hidden = !byId("cards").querySelector(".word");
  byId("link").href = viewLink();
}

// Captions change their height, so the card at the top is put back where it was.
function drawInPlace() {
  const edge = byId("sliding").getBoundingClientRect().bottom;
  const cards = () => [...document.querySelectorAll(".card")];
  const below = cards().filter((card) => card.getBoundingClientRect().bottom > edge + 40);
  const top = below[0]?.getBoundingClientRect().top;
  draw();
  const byTrial = new Map(cards().map((card) => [card.dataset.trial, card]));
  const kept = below.map((card) => byTrial.get(card.dataset.trial)).find(Boolean);
  if (kept && byId("count").getBoundingClientRect().top < edge) scrollBy(0, kept.getBoundingClientRect().top - top);
}

function viewLink(changes) {
  return `#${new URLSearchParams({ ...Object.fromEntries(FIELDS.map((id) => [id, byId(id).value])), ...changes })}`;
}

function fillSystems() {
  const { systems, sliders } = currentSection();
  const names = [...systems.map((s) => s.name), ...sliders.map((s) => `${s.method} of ${s.stops[0].speaker}, swept`)];
  byId("system").replaceChildren(...names.map((name) => new Option(name, name)));
  const pragmatic = systems.findIndex((system) => system.method !== "literal");
  byId("system").selectedIndex = sliders.length ? systems.length : Math.max(0, pragmatic);
  fillSlider();
}

function fillSlider() {
  const slider = currentSlider(), swept = sections.find((section) => section.sliders.length);
  byId("sweep").hidden = !slider;
  byId("to-sweep").hidden = Boolean(slider) || !swept;
  if (slider) Object.assign(byId("slider"), { max: slider.stops.length - 1, value: slider.best });
  else if (swept) byId("to-sweep").textContent = `Slide ${swept.sliders[0].symbol} on “${swept.name}”`;
}

function restore() {
  const view = new URLSearchParams(location.hash.slice(1));
  const choose = (id) => {
    if ([...byId(id).options].some((option) => option.value === view.get(id))) byId(id).value = view.get(id);
  };
  byId("section").selectedIndex = Math.max(0, sections.findIndex((section) => section.sliders.length));
  byId("filter").value = "all";
  choose("section");
  fillSystems();
  choose("system");
  fillSlider();
  choose("filter");
  if (view.has("slider")) byId("slider").value = view.get("slider");
  byId("search").value = view.get("search") ?? "";
  draw();
  if (view.has("section")) byId("gallery").scrollIntoView();
}

function onChange(id, event, refill, redraw = draw) {
  byId(id).addEventListener(event, () => {
    refill?.();
    redraw();
    history.replaceState(null, "", viewLink());
  });
}

byId("section").append(...sections.map((section) => new Option(section.name, section.name)));
onChange("section", "change", fillSystems);
onChange("system", "change", fillSlider);
onChange("filter", "change");
onChange("search", "input");
onChange("slider", "input", null, drawInPlace);
onChange("to-sweep", "click", () => {
  byId("section").selectedIndex = sections.findIndex((section) => section.sliders.length);
  fillSystems();
});
addEventListener("hashchange", () => location.hash.includes("=") && restore());
addEventListener("pageshow", (event) => event.persisted && draw());
addEventListener("beforeprint", () => { shown = Infinity; draw(); });
restore();
