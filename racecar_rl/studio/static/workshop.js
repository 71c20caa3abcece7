// The first page: a track, a reward and actions, what they pay, and the models trained from them.

import { choice } from "../curve_tools.js";
import { el, fill, table } from "../static/dom.js";
import { count } from "../static/format.js";
import { ask, pause, query } from "../static/poll.js";
import { actionEditor } from "./actions.js";
import { attempt, button, finished, get, isUnfinished, menu, post, send, tell } from "./api.js";
import { codeEditor } from "./editor.js";
import { heatMap } from "./heat.js";
import { modelPanel, stateOf } from "./model.js";
import { RACE_TYPES, trackName, trackPicker } from "./tracks.js";

const SETTLING_MS = 700; // after the last change, until the draft is saved and checked
const STEPS = [25e3, 50e3, 100e3, 200e3, 500e3, 1e6, 3e6, 10e6];
const VIEWS = ["Reward map", "Model"];

export function workshopPage(address, me, signal) {
  const element = el("div");
  attempt(() => build(element, address, me, signal));
  return { element };
}

async function build(element, address, me, signal) {
  // Edits stay in the browser until the server has them. They are read first, since a save under way removes them.
  const unsaved = `racecar-draft-${me.studio}-${me.id}`;
  const edited = JSON.parse(localStorage.getItem(unsaved));
  const catalogue = await get("catalogue");
  if (signal.aborted) return;
  const { limits, params, examples } = catalogue;
  const draft = edited ?? catalogue.draft;
  for (const key of ["track", "race_type", "car"]) draft[key] = address.get(key) ?? draft[key];
  if (!(draft.track in catalogue.tracks)) draft.track = Object.keys(catalogue.tracks)[0];
  draft.steps = Math.min(draft.steps, limits.steps);
  history.replaceState(null, "", location.pathname);
  let [models, films, panel, timer, checking, watching] = [[], [], null, 0, new AbortController(), new AbortController()];

  function change(changes) {
    Object.assign(draft, changes);
    localStorage.setItem(unsaved, JSON.stringify(draft));
    clearTimeout(timer);
    timer = setTimeout(() => (save(), signal.aborted || check(true)), SETTLING_MS);
    if (!("steps" in changes || "parent" in changes) && !models.some(isUnfinished)) view(VIEWS[0]);
    showParent();
  }

  // The newest edits may be another tab's, so this tab's own draft is never sent.
  async function save() {
    const text = localStorage.getItem(unsaved);
    if (!text) return;
    await send("PUT", "draft", JSON.parse(text)).then(
      () => localStorage.getItem(unsaved) === text && localStorage.removeItem(unsaved),
      (error) => error.status === 400 && tell(error.message),
    );
  }

  async function check(isAutomatic) {
    checking.abort();
    const { signal: mine } = (checking = new AbortController());
    const tried = structuredClone(draft);
    findings.ariaBusy = "true";
    try {
      const { id, outcome } = await finished((await post(`checks${isAutomatic ? "?is_automatic" : ""}`, tried)).id, mine);
      if (!outcome) return; // a check in another tab has taken its place
      const replay = outcome.error
        ? { track: await get(`track?${query(["name", tried.track])}`) }
        : await get(`jobs/${id}/replay`);
      if (mine.aborted) return;
      const needsRights = isAutomatic && !catalogue.has_sandbox && /sandbox/.test(outcome.error);
      if (tried.reward === draft.reward && !needsRights) editor.mark(outcome.line, outcome.error);
      findings.replaceChildren(
        ...(needsRights
          ? [el("p.muted", "This reward needs all of Python. Press Check to run it, with your rights.")]
          : report(outcome)),
      );
      heat.show(replay, tried.actions);
    } catch (error) {
      if (!mine.aborted) findings.replaceChildren(el("p.message", error.message));
    } finally {
      if (!mine.aborted) findings.ariaBusy = "false";
    }
  }

  async function train() {
    const { id } = await post("models", draft);
    await refresh();
    open(id);
  }

  async function load(model, parent) {
    const theirs = await get(`models/${model.id}/draft`);
    editor.set(theirs.reward);
    actions.set(theirs.actions);
    picker.set(theirs.track);
    [raceType.value, car.value] = [theirs.race_type, theirs.car];
    change({ ...theirs, steps: draft.steps, parent });
    tell(
      parent
        ? `The next model starts from ${model.label.name}. Change anything, then press Train.`
        : `The reward, actions and track are now those of ${model.label.name}.`,
    );
  }

  function open(id) {
    const model = models.find((each) => each.id === id);
    if (!model || signal.aborted) return;
    watching.abort();
    watching = new AbortController();
    const handlers = { edit: (latest) => load(latest, null), clone: (latest) => load(latest, id) };
    panel = modelPanel(model, handlers, watching.signal);
    stage.replaceChildren(panel.element);
    view(VIEWS[1]);
    showModels();
    element.dispatchEvent(new Event("refresh"));
    side.scrollIntoView({ block: "nearest" });
  }

  function view(name) {
    [heat.element.hidden, stage.hidden] = VIEWS.map((each) => each !== name);
    fill(views, [name, Boolean(panel)], () => panel && choice(VIEWS, name, view));
  }

  function showParent() {
    const parent = models.find((model) => model.id === draft.parent);
    fill(
      lineage,
      parent?.label.name ?? "",
      (name) =>
        name && [
          `It starts from ${name}. `,
          el("button.jump", { onclick: () => change({ parent: null }) }, "Start from nothing"),
        ],
    );
  }

  function showModels() {
    fill(list, [models, panel?.id], () => models.length > 0 && modelTable(models, panel?.id, open));
  }

  async function refresh() {
    const desk = JSON.parse(await ask("api/desk"));
    if (!desk) return;
    ({ models, films } = desk);
    fill(notices, [desk.is_locked, desk.failure], () => [
      desk.is_locked && el("p.message", "The teacher has locked training for now. Your edits are still saved."),
      desk.failure && el("p.message", desk.failure),
    ]);
    save();
    showParent();
    showModels();
  }

  const [heat, findings, stage, views] = [
    heatMap(),
    el("div.findings", { role: "status" }),
    el("div", { hidden: "" }),
    el("div"),
  ];
  const [notices, lineage, list] = [el("div"), el("p.lineage"), el("section")];
  const editor = await codeEditor(
    draft.reward,
    params,
    (reward) => change({ reward }),
    () => check(false),
  );
  if (signal.aborted) return editor.destroy();
  signal.addEventListener("abort", () => (checking.abort(), watching.abort(), editor.destroy()));
  const picker = trackPicker(catalogue.tracks, draft.track, (track) => change({ track }));
  const actions = actionEditor(limits, (changed) => change({ actions: changed }), heat.choose);
  const setting = (key, options, title, read = String) =>
    menu(options, draft[key], { "aria-label": title, onchange: (event) => change({ [key]: read(event.target.value) }) });
  const raceType = setting("race_type", RACE_TYPES, "Kind of race");
  const car = setting("car", Object.fromEntries(catalogue.cars.map((name) => [name, `Car: ${name}`])), "Car");
  const budgets = [...STEPS.filter((steps) => steps < limits.steps), limits.steps, draft.steps];
  const steps = setting(
    "steps",
    Object.fromEntries(budgets.map((each) => [each, `for ${count(each)} steps`])),
    "Steps of training",
    Number,
  );
  const example = menu({ "": "Examples…", ...Object.fromEntries(Object.keys(examples).map((title) => [title, title])) }, "", {
    "aria-label": "Examples",
  });
  example.onchange = () => example.value && (editor.set(examples[example.value]), (example.value = ""));
  const meanings = Object.entries(params).flatMap(([key, meaning]) => [
    el("dt", el("button.jump", { onclick: () => editor.insert(`params["${key}"]`) }, key)),
    el("dd", meaning),
  ]);
  const step = (title, tools, ...content) =>
    el("section.card.step", el("div.bar", el("h2", title), el("div.row", tools)), ...content);
  const side = el(
    "section.card.side",
    el("div.bar.launch", el("div.row", button("primary.train", "Train", train), steps), views),
    lineage,
    heat.element,
    stage,
  );
  const inputs = el(
    "div.inputs",
    step("1 · Track", [raceType, car, picker.drawButton], picker.element),
    step(
      "2 · Reward",
      [example, button("plain", "Check", () => check(false), { title: "Ctrl+Enter" })],
      editor.element,
      findings,
      el("details.params", el("summary", "What is in params?"), el("dl", meanings)),
    ),
    step("3 · Actions", actions.presets, actions.element),
  );
  actions.set(draft.actions);
  element.append(el("h1.unseen", "Workshop"), notices, el("div.workshop", side, inputs), list);
  get(`track?${query(["name", draft.track])}`).then((track) => findings.hasChildNodes() || heat.show({ track }));
  check(true);

  await refresh();
  if (models.some(isUnfinished)) open(models.find(isUnfinished).id);
  while (!signal.aborted) {
    const model = models.find(({ id }) => id === panel?.id);
    if (model)
      await panel.show(
        model,
        films.find((film) => film.label.model === model.id),
      );
    else if (panel) {
      panel = null; // it was stopped while it waited
      view(VIEWS[0]);
    }
    const nearest = Math.min(...[...models, ...films].filter(isUnfinished).map(({ place }) => place ?? 0));
    await pause(Math.min(700 + 200 * nearest, 8000), element); // the far end of a long queue seldom asks
    await refresh();
  }
}

function report({ error, notes, situations, output }) {
  if (error) return [el("pre.message.bad", error)];
  const figure = (value) => Number(value.toPrecision(3));
  const paid = Object.entries(situations).map(([name, { mean }]) => `${name} ${figure(mean)}`);
  return [
    el("p.fine", el("strong", "✓ It runs. "), `On trial laps it paid on average: ${paid.join(", ")}.`),
    ...notes.map((note) => el("p.message", note)),
    ...(output ? [el("details", el("summary", "What it printed"), el("pre.printed", output))] : []),
  ];
}

const ticked = new Set();

function modelTable(models, shown, open) {
  const chosen = () => models.filter((model) => ticked.has(model.id));
  const go = (least, pairs) => () =>
    chosen().length < least ? tell(`Tick at least ${least} models first.`) : (location.hash = query(...pairs()));
  const rows = models.map((model) => {
    const onchange = (event) => ticked[event.target.checked ? "add" : "delete"](model.id);
    const box =
      model.state === "done" &&
      el("input", { type: "checkbox", checked: ticked.has(model.id), "aria-label": `Choose ${model.label.name}`, onchange });
    const { name, track, race_type, steps } = model.label;
    return el(
      "tr",
      { "aria-current": model.id === shown && "true" },
      el("td.tick", box),
      el(
        "td.name",
        el("button.jump", { onclick: () => open(model.id) }, name),
        el("small.muted", `${trackName(track)} · ${RACE_TYPES[race_type]} · ${count(model.outcome?.steps ?? steps)} steps`),
      ),
      el("td", stateOf(model)),
    );
  });
  const tools = [
    el(
      "button.plain",
      {
        onclick: go(2, () =>
          chosen()
            .slice(0, 8)
            .map(({ id }) => ["match", id]),
        ),
      },
      "Race the ticked",
    ),
    el("button.plain", { onclick: go(2, () => chosen().map(({ label }) => ["compare", label.id])) }, "Compare them"),
  ];
  return [
    el("div.bar", el("h2", "Your models"), el("div.row", tools)),
    el("div.card.runs", table([el("th.tick"), el("th", "Model"), el("th", "Test laps")], rows)),
  ];
}
