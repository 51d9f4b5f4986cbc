// Chooses the gallery's cards, and counts the trials that pass each filter.
const sections = JSON.parse(byId("data").textContent);
const PAGE = 100; // cards drawn at a time
// Each takes the credit of the chosen row on a trial and, if it compares, that of the baseline.
const FILTERS = {
  right: { label: "the listener is right", passes: (own) => own === RIGHT },
  wrong: { label: "failures: the listener is wrong or ties", passes: (own) => own < RIGHT },
  wins: { label: "wins: only this row is right", compares: true, passes: (own, other) => own === RIGHT && other < RIGHT },
  losses: { label: "losses: only the other is right", compares: true, passes: (own, other) => own < RIGHT && other === RIGHT },
};
let shown = PAGE;

const currentSection = () => sections[byId("section").selectedIndex];
const sweptPlace = () => byId("system").selectedIndex - currentSection().systems.length;
const currentSlider = () => currentSection().sliders[Math.max(0, sweptPlace())];
const currentStop = () => currentSlider()?.stops[byId("slider").value];
const options = (names) => names.map((name) => new Option(name, name));

// Returns the rows to show, the one that the filter is about, and those that its listener also scored.
function lineUp() {
  const slider = currentSlider(), systems = [...currentSection().systems];
  let chosen = systems[byId("system").selectedIndex];
  if (slider) {
    const named = (stop) => ({ ...stop, name: `${slider.method}, ${slider.symbol} ${stop.value}` });
    const plain = slider.stops.find((stop) => stop.value === (slider.symbol === "λ" ? 1 : 0));
    const standsIn = (row) => row.method === "literal" && row.speaker === plain.speaker && row.listener === plain.listener;
    if (plain && !systems.some(standsIn)) systems.push({ ...named(plain), method: "literal" });
    systems.push({ ...named(currentStop()), isSliding: true });
    chosen ??= systems.at(-1);
  }
  const rivals = systems.filter((row) => row !== chosen && !row.isSliding && row.listener && row.listener === chosen.listener);
  return { systems, chosen, rivals };
}

// Returns the places of the trials that pass, among all of the set's, and how many could be judged.
function tally(filter, chosen, baseline) {
  const rows = filter.compares ? [chosen, baseline] : [chosen];
  const judged = [...chosen.credits.keys()].filter((place) => rows.every((row) => Number.isFinite(row?.credits[place])));
  const passed = judged.filter((place) => filter.passes(...rows.map((row) => row.credits[place])));
  return { passed: new Set(passed), judged: judged.length };
}

// Returns why a filter could judge no trial.
function obstacle(chosen, baseline) {
  if (!chosen.listener) return `No listener's picks are known for “${chosen.name}”`;
  return baseline ? `“${chosen.name}” and “${baseline.name}” share no trial` : `${chosen.listener} scored no other row`;
}

function matching(trials, systems) {
  const plain = (text) => text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();
  const phrase = plain(byId("search").value).replace(/^["“](.*)["”]$/, "$1");
  const exact = trials.filter((trial) => trial.id === byId("search").value || plain(trial.id) === phrase);
  if (exact.length) return exact;
  return trials.filter((trial) => [
    trial.id, trial.about, ...trial.contexts.flatMap((context) => [context.label, context.text]),
    ...systems.map((system) => trial.said[system.said]?.caption),
  ].some((text) => text && plain(text).includes(phrase)));
}

function sampleSentence(section, kept) {
  const held = section.trials.length, isSample = held < section.total;
  const isUneven = new Set(section.systems.map((system) => system.count)).size > 1;
  const sample = isSample
    ? `a random sample of ${held} of the ${section.total} trials${isUneven ? ", the smallest row's first" : ""}`
    : `all ${section.total} trials`;
  return `The gallery holds ${sample}${kept < held ? `, and shows the ${kept} that match` : ""}.` +
    (isSample && kept < held ? " `pragcap report --limit N` takes more." : "");
}

function totalSentence(name, { passed, judged }, chosen, baseline) {
  if (!judged) return `${obstacle(chosen, baseline)}, so the filter is not applied.`;
  const outcome = FILTERS[name].compares ? `has ${passed.size} ${name} against “${baseline.name}” in`
    : `${name === "right" ? "succeeds" : "fails"} in ${passed.size} of`;
  const isWhole = judged === Math.min(chosen.count, FILTERS[name].compares ? baseline.count : Infinity);
  return `“${chosen.name}” ${outcome} ${isWhole ? "all" : "a sample of"} ${judged} trials.`;
}

function drawWeight() {
  const slider = currentSlider();
  if (!slider) return;
  const weight = `${slider.symbol} ${currentStop().value}`;
  byId("weight").textContent = byId("slider").ariaValueText = weight;
  byId("choice").textContent = slider.is_chosen ? `The sweep chose ${slider.closest}.`
    : `No setting met the sweep's limits; ${slider.closest} came closest.`;
}

function draw() {
  const section = currentSection(), filter = byId("filter").value;
  const { systems, chosen, rivals } = lineUp();
  const baseline = rivals.find((row) => row.name === byId("against").value), tallies = {};
  for (const [name, each] of Object.entries(FILTERS)) {
    const { passed, judged } = tallies[name] = tally(each, chosen, baseline);
    byId("filter").querySelector(`[value=${name}]`).text = each.label + (judged ? ` (${passed.size} of ${judged})` : "");
  }
  const total = tallies[filter];
  const trials = matching(section.trials, systems).filter((trial) => !total?.judged || total.passed.has(trial.place));
  byId("count").textContent = [
    total && totalSentence(filter, total, chosen, baseline),
    sampleSentence(section, trials.length),
    chosen.listener && `The picks are a model's: ${chosen.listener}.`,
  ].filter(Boolean).join(" ");
  byId("count").className = total && !total.judged ? "warning" : "note";
  byId("cards").replaceChildren(...trials.slice(0, shown).map((trial) => trialCard(section, trial, systems)));
  if (trials.length > shown) {
    const more = element("button", "more", "Show more");
    more.onclick = () => { shown += PAGE; drawInPlace(); remember(); };
    byId("cards").append(more);
  }
  drawWeight();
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

function fillSystems() {
  const { systems, sliders } = currentSection();
  const swept = sliders.map((slider) => `${slider.method} of ${slider.stops[0].speaker}, swept`);
  byId("system").replaceChildren(...options([...systems.map((system) => system.name), ...swept]));
  const pragmatic = systems.findIndex((system) => system.method !== "literal");
  byId("system").selectedIndex = pragmatic < 0 && sliders.length ? systems.length : Math.max(0, pragmatic);
  fillForSystem();
}

function fillForSystem() {
  const slider = currentSlider(), swept = sections.find((section) => section.sliders.length);
  byId("sweep").hidden = !slider;
  byId("to-sweep").hidden = Boolean(slider) || !swept;
  if (slider) {
    byId("slider").max = slider.stops.length - 1;
    byId("slider").value = slider.stops.findIndex((stop) => stop.value === slider.closest);
  } else if (swept) byId("to-sweep").textContent = `Slide ${swept.sliders[0].symbol} on “${swept.name}”`;
  const { chosen, rivals } = lineUp();
  const literals = rivals.filter((row) => row.method === "literal").sort((a, b) => b.count - a.count);
  const baseline = literals.find((row) => row.speaker === chosen.speaker) ?? literals[0] ?? rivals[0];
  byId("against").replaceChildren(...options(rivals.map((row) => row.name)));
  byId("against").value = baseline?.name;
  byId("against").parentElement.hidden = !baseline;
}

byId("section").append(...options(sections.map((section) => section.name)));
byId("filter").append(...Object.entries(FILTERS).map(([name, { label }]) => new Option(label, name)));
