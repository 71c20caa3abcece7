// One player for all the videos of a run. A new video never interrupts the one that is shown.

import { choice } from "../curve_tools.js";
import { el, fill } from "./dom.js";
import { when } from "./format.js";
import { query } from "./poll.js";

export function videos(id) {
  let [clips, clip, view] = [[], null, null];
  const player = el("video", { controls: "", playsinline: "", preload: "auto" });
  const [menu, views] = [el("select", { "aria-label": "Video" }), el("div")];
  const card = el("div.card.player", player, el("div.bar", menu, views));
  const element = el("section", { hidden: "" }, el("h2", "Videos"), card);
  const same = (other) => other.title === clip?.title && other.time === clip?.time;

  function load(chosen, chosenView, seconds = 0) {
    const wasPlaying = !player.paused;
    clip = chosen;
    view = chosenView in clip.views ? chosenView : Object.keys(clip.views)[0];
    player.autoplay = wasPlaying;
    player.src = `video?${query(["id", id], ["file", clip.views[view]], ["time", clip.time])}#t=${seconds}`;
    fill(views, clip, () => choice(Object.keys(clip.views), view, (name) => load(clip, name, player.currentTime)));
  }

  menu.onchange = () => load(clips[menu.selectedIndex], view);

  function show(all) {
    clips = all;
    element.hidden = !clips.length;
    if (clips.length && !clips.some(same)) load(clips[0], view);
    fill(menu, clips, () => clips.map((each) => el("option", `${each.title} · ${when(each.time)}`)));
    menu.selectedIndex = clips.findIndex(same);
  }

  return { element, show };
}
