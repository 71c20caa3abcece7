// Figures and facts of a run, as people read them.

import { el } from "./dom.js";
import { query } from "./poll.js";

const STATES = {
  training: "A trainer is writing this run.",
  finished: "Training ran to its end.",
  stopped: "It was interrupted, or died. racecar train --resume goes on.",
  damaged: "Some of its files cannot be read.",
  imported: "Another program trained it.",
};

const known = (write) => (value) => (value === undefined || value === null ? "–" : write(value));
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = known((value) => compact.format(value));
export const several = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const percent = known((value) => `${value.toFixed(0)} %`);
export const lapTime = known((value) => `${value.toFixed(2)} s`);
export const testLaps = known(({ completed, trials }) => `${completed} of ${trials}`);
export const latest = (run) => (run.episodes ? `last ${count(run.episodes)} episodes` : "");

export function duration(seconds) {
  if (seconds < 120) return `${seconds.toFixed(0)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(0)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function when(time) {
  const options = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  return new Date(1000 * time).toLocaleString(undefined, options);
}

export const state = (run) => el(`span.state.${run.state}`, { title: STATES[run.state] }, run.state);
export const link = (entry) => el("a", { href: `#${query(["run", entry.id])}` }, entry.name);
export const setup = (run) => [run.algorithm.toUpperCase(), run.track].filter(Boolean).join(" on ");
export const remark = (text) => text && el("small.muted", text);
export const problems = (run) => run.problems.map((problem) => el("p.message", problem));

// Whose test the headline is, or why there is none.
export function tested({ test, state }) {
  if (test) return `The test is of the saved model, ${test.checkpoint}, on ${test.tracks.join(", ")}.`;
  if (state === "training") return "The saved model is tested when training ends. Training cars explore, so its laps will differ.";
  return "No test of a saved model is stored, and training cars explore. racecar evaluate races the model.";
}
