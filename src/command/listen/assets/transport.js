// The controls that all of a trial's sounds share: play, loop, the position and the part that loops.

import { find } from "./dom.js";
import { followPointer } from "./slider.js";

/** @import { Player } from "./player.js" */

/** In seconds: the shortest loop that ITU-R BS.1534 allows. */
const SHORTEST_LOOP = 0.5;
/** In seconds: the step of the sliders. */
const STEP = 0.1;
const WAVEFORM_BARS = 240;

const card = find(".transport", HTMLElement);
const play = find("#play", HTMLButtonElement);
const loop = find("#loop", HTMLButtonElement);
const position = find("#position", HTMLInputElement);
const from = find("#from", HTMLInputElement);
const to = find("#to", HTMLInputElement);

/**
 * Ties the controls to a player until `signal` is aborted.
 * @param {Player} player
 * @param {AudioBuffer} open the labelled sound: only its waveform may be shown, as an item's would give it away
 * @param {number} firstSound where the part that loops begins at first, in seconds
 * @param {AbortSignal} signal
 */
export function connectTransport(player, open, firstSound, signal) {
  const end = Math.ceil(player.duration / STEP) * STEP;
  for (const slider of [position, from, to]) slider.max = end.toFixed(1);
  // A little sooner, so that the fade-in takes nothing from the first syllable.
  from.valueAsNumber = Math.max(0, Math.floor(Math.min(firstSound - STEP / 2, player.duration - SHORTEST_LOOP) / STEP) * STEP);
  to.valueAsNumber = end;
  player.setRegion(from.valueAsNumber, player.duration);
  player.seek(from.valueAsNumber);
  drawWaveform(open.getChannelData(0));

  /** @param {Event} event */
  const moveRegion = ({ target }) => {
    const last = Math.min(to.valueAsNumber, player.duration);
    if (target === from) from.valueAsNumber = Math.min(from.valueAsNumber, last - SHORTEST_LOOP);
    else to.valueAsNumber = Math.max(to.valueAsNumber, from.valueAsNumber + SHORTEST_LOOP);
    player.setRegion(from.valueAsNumber, Math.min(to.valueAsNumber, player.duration));
  };
  from.addEventListener("input", moveRegion, { signal });
  to.addEventListener("input", moveRegion, { signal });
  position.addEventListener("input", () => player.seek(position.valueAsNumber), { signal });
  const set = (/** @type {number} */ share) => player.seek(share * player.duration);
  const remember = () => player.seek.bind(player, player.position);
  followPointer(find("#timeline", HTMLElement), 0, { set, remember }, signal);
  play.addEventListener("click", () => (player.audible ? player.pause() : player.play()), { signal });
  loop.addEventListener("click", () => player.setLooping(!player.looping), { signal });
}

/** @param {Player} player */
export function drawTransport(player) {
  const places = { "--now": player.position, "--from": player.region.from, "--to": player.region.to };
  for (const [name, seconds] of Object.entries(places)) card.style.setProperty(name, `${(100 * seconds) / player.duration}%`);
  position.valueAsNumber = player.position;
  setText(play, player.audible ? "Pause" : "Play");
  setText(find("#clock", HTMLElement), `${player.position.toFixed(1)} / ${player.duration.toFixed(1)} s`);
  loop.ariaPressed = String(player.looping);
}

/**
 * Leaves unchanged text alone, so that a screen reader does not repeat it on every frame.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {Float32Array} samples */
function drawWaveform(samples) {
  const peaks = new Float32Array(WAVEFORM_BARS);
  samples.forEach((sample, t) => {
    const bar = Math.floor((t * WAVEFORM_BARS) / samples.length);
    peaks[bar] = Math.max(peaks[bar], Math.abs(sample));
  });
  const highest = Math.max(1e-6, ...peaks);
  const bars = [...peaks].map((peak, bar) => {
    const height = Math.max(0.02, (0.85 * peak) / highest);
    return `M${bar} ${-height}h0.6V${height}h-0.6z`;
  });
  find("#timeline svg", SVGElement).setAttribute("viewBox", `0 -1 ${WAVEFORM_BARS} 2`);
  find("#waveform", SVGElement).setAttribute("d", bars.join(""));
}
