// The report's controls: what is heard, where it plays, and the keyboard.

import { find, releaseAfterPointer } from "./dom.js";
import { Playback } from "./playback.js";
import { View } from "./view.js";

/** In seconds: the step of the arrow keys. */
const SEEK_STEP = 5;
/** In seconds: a turn that begins this near is the one that has been jumped to. */
const SAME_TURN = 0.05;
/** In seconds: while it plays, going back passes over a turn that has only just begun. */
const JUST_BEGUN = 1;
/** In seconds: a recording under this has tenths on its clock. */
const SHORT = 600;

const player = find("#player", HTMLElement);
const playButton = find("#play", HTMLButtonElement);
const zoomIn = find("#zoom-in", HTMLButtonElement);
const zoomOut = find("#zoom-out", HTMLButtonElement);
const seekBar = find("#seek", HTMLInputElement);
const panBar = find("#pan", HTMLInputElement);
const lanes = [...document.querySelectorAll(".lane")].map((row) => ({
  row,
  audio: find("audio", HTMLAudioElement, row),
  solo: find(".solo", HTMLButtonElement, row),
  mute: find(".mute", HTMLButtonElement, row),
  turnStarts: row.getAttribute("data-turns")?.match(/\S+/g)?.map(Number) ?? [],
}));
/** @typedef {(typeof lanes)[number]} Lane */
const length = Number(player.dataset.seconds);
const playback = new Playback(lanes.map(({ audio }) => audio));
const view = new View(player, find("#ruler", HTMLElement), length);
/** Whether the view moves on with the sound, which it does unless it has been panned away from it. */
let isFollowing = true;
let nextFrame = 0;

/** @param {HTMLButtonElement} button */
const isOn = (button) => button.ariaPressed === "true";

/** Soloed lanes are heard if there are any, and otherwise those that are not muted. */
function applySolos() {
  const anySolo = lanes.some((lane) => isOn(lane.solo));
  for (const lane of lanes) {
    const heard = anySolo ? isOn(lane.solo) : !isOn(lane.mute);
    playback.setHeard(lane.audio, heard);
    lane.row.classList.toggle("unheard", !heard);
  }
}

/**
 * Solos a lane in place of the others, or as well as them with `add`; again, to let it go.
 * @param {Lane} lane
 * @param {boolean} add
 */
function toggleSolo(lane, add) {
  const soloed = lanes.filter((other) => isOn(other.solo));
  const release = soloed.includes(lane) && (add || soloed.length === 1);
  if (!add) soloed.forEach((other) => (other.solo.ariaPressed = "false"));
  lane.solo.ariaPressed = String(!release);
  applySolos();
}

/** @param {Lane} lane */
function toggleMute(lane) {
  lane.mute.ariaPressed = String(!isOn(lane.mute));
  lane.solo.ariaPressed = "false";
  applySolos();
}

/** @param {number} seconds */
function seek(seconds) {
  playback.seek(Math.max(0, Math.min(length, seconds)));
  isFollowing = true;
  draw();
}

/**
 * Goes to the next or the previous start of a turn in these lanes.
 * @param {Lane[]} among
 * @param {boolean} forwards
 */
function jump(among, forwards) {
  const starts = among.flatMap((lane) => lane.turnStarts).sort((a, b) => a - b);
  const now = playback.position;
  const back = playback.playing ? JUST_BEGUN : SAME_TURN;
  const start = forwards ? starts.find((time) => time > now + SAME_TURN) : starts.findLast((time) => time < now - back);
  if (start !== undefined) seek(start);
}

/** The sources that are heard, or all if it is the mixture or the residual that is. */
function lanesToJumpIn() {
  const heard = lanes.filter(({ row }) => row.matches(".source:not(.unheard)"));
  return heard.length > 0 ? heard : lanes;
}

function togglePlay() {
  if (playback.playing) playback.pause();
  else playback.play();
}

/** @param {2 | 0.5} factor */
function zoomBy(factor) {
  view.zoom(factor, isFollowing ? playback.position : view.start + view.span / 2);
}

function draw() {
  const now = playback.position;
  if (isFollowing && !view.holds(now) && now <= length) view.moveTo(now - view.span / 20);
  player.style.setProperty("--now", String(now));
  seekBar.valueAsNumber = now;
  seekBar.ariaValueText = view.timeText(now, false);
  find("#clock", HTMLElement).textContent = [now, length].map((time) => view.timeText(time, length < SHORT)).join(" / ");
  cancelAnimationFrame(nextFrame);
  if (playback.playing) nextFrame = requestAnimationFrame(draw);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const lane = lanes[Number(/^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1])];
  const key = event.key.toLowerCase();
  const direction = key === "arrowleft" ? -1 : 1;
  const hasOwnSpace = event.target instanceof Element && event.target.matches("button, summary");
  if (key === "+" || key === "=") zoomBy(2);
  else if (key === "-") zoomBy(0.5);
  else if (lane && event.shiftKey) toggleMute(lane);
  else if (lane) toggleSolo(lane, false);
  else if (key === " " && !hasOwnSpace) togglePlay();
  else if (key === "n" || key === "p") jump(lanesToJumpIn(), key === "n");
  else if (key === "arrowleft" || key === "arrowright") step(direction, event.shiftKey || event.target === panBar);
  else return;
  event.preventDefault();
}

/**
 * @param {number} direction -1 or 1
 * @param {boolean} pans whether it is the view that moves, and not the sound
 */
function step(direction, pans) {
  if (pans) view.moveTo(view.start + (direction * view.span) / 4);
  else seek(playback.position + direction * SEEK_STEP);
}

/** A batch's index says in the address how many folders up it is. */
function linkToIndex() {
  const depth = Number(/^#index=(\d{1,3})$/.exec(location.hash)?.[1]);
  if (depth) Object.assign(find("#index", HTMLAnchorElement), { href: `${"../".repeat(depth)}index.html`, hidden: false });
}

playback.addEventListener("change", () => {
  playButton.textContent = playback.playing ? "Pause" : "Play";
  isFollowing ||= playback.playing;
  draw();
});
playback.addEventListener("problem", (event) => {
  Object.assign(find("#problem", HTMLElement), { textContent: /** @type {ErrorEvent} */ (event).message, hidden: false });
});
view.addEventListener("change", () => {
  isFollowing = view.holds(playback.position);
  zoomIn.disabled = !view.canZoomIn;
  zoomOut.disabled = !view.canZoomOut;
  Object.assign(panBar, { hidden: !view.canZoomOut, max: length - view.span, valueAsNumber: view.start });
});
for (const lane of lanes) {
  lane.solo.addEventListener("click", (event) => toggleSolo(lane, event.shiftKey));
  lane.mute.addEventListener("click", () => toggleMute(lane));
  lane.row.querySelector(".earlier")?.addEventListener("click", () => jump([lane], false));
  lane.row.querySelector(".later")?.addEventListener("click", () => jump([lane], true));
}
for (const timeline of player.querySelectorAll("div.timeline")) view.attach(/** @type {HTMLElement} */ (timeline), seek);
playButton.addEventListener("click", togglePlay);
seekBar.addEventListener("input", () => seek(seekBar.valueAsNumber));
panBar.addEventListener("input", () => view.moveTo(panBar.valueAsNumber));
zoomIn.addEventListener("click", () => zoomBy(2));
zoomOut.addEventListener("click", () => zoomBy(0.5));
document.addEventListener("keydown", onKey);
window.addEventListener("resize", () => view.moveTo(view.start));
releaseAfterPointer(document.body, "button, summary, input");

linkToIndex();
applySolos();
view.moveTo(0);
draw();
