// The report's controls: what is heard, where it plays, and the keyboard.

import { find, releaseAfterPointer } from "./dom.js";
import { load } from "./loading.js";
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
  number: row.getAttribute("data-number"),
  sounds: [...row.querySelectorAll("audio")],
  solo: find(".solo", HTMLButtonElement, row),
  mute: find(".mute", HTMLButtonElement, row),
  turnStarts: row.getAttribute("data-turns")?.match(/\S+/g)?.map(Number) ?? [],
}));
/** @typedef {(typeof lanes)[number]} Lane */
const length = Number(player.dataset.seconds);
/** Before, After and Removed, for cleaned microphones. Every version of every lane always runs, so a switch makes no gap. */
const versionButtons = [...(document.querySelector("#versions")?.querySelectorAll("button") ?? [])];
const sounds = lanes.flatMap((lane) => lane.sounds);
const playback = new Playback(sounds);
const view = new View(player, find("#ruler", HTMLElement), length);
/** Whether the view moves on with the sound, which it does unless it has been panned away from it. */
let isFollowing = true;
let nextFrame = 0;
let version = "after";

/** @param {HTMLButtonElement} button */
const isOn = (button) => button.ariaPressed === "true";

/** Soloed lanes are heard if there are any, and otherwise those that are not muted. */
function applySolos() {
  const anySolo = lanes.some((lane) => isOn(lane.solo));
  for (const lane of lanes) {
    const heard = anySolo ? isOn(lane.solo) : !isOn(lane.mute);
    for (const audio of lane.sounds) {
      // A lane with only one version has had nothing removed.
      const isChosen = audio.dataset.version ? audio.dataset.version === version : version !== "removed";
      playback.setHeard(audio, heard && isChosen);
    }
    lane.row.classList.toggle("unheard", !heard);
  }
}

/** @param {HTMLButtonElement} chosen */
function chooseVersion(chosen) {
  version = chosen.value;
  for (const button of versionButtons) button.ariaPressed = String(button === chosen);
  for (const strip of player.querySelectorAll('.strip:not([data-version=""])')) {
    strip.toggleAttribute("hidden", strip.getAttribute("data-version") !== version);
  }
  applySolos();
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
  if (player.inert || event.ctrlKey || event.metaKey || event.altKey) return;
  const lane = lanes.find(({ number }) => number === /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1]);
  const key = event.key.toLowerCase();
  const versionButton = versionButtons.find(({ value }) => value[0] === key);
  const direction = key === "arrowleft" ? -1 : 1;
  const hasOwnSpace = event.target instanceof Element && event.target.matches("button, summary");
  if (key === "+" || key === "=") zoomBy(2);
  else if (key === "-") zoomBy(0.5);
  else if (lane && event.shiftKey) toggleMute(lane);
  else if (lane) toggleSolo(lane, false);
  else if (versionButton) chooseVersion(versionButton);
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

async function loadSounds() {
  const notice = find("#loading", HTMLElement);
  player.inert = true;
  await load(sounds, (done) => {
    const textContent = `From this server the sound has to be downloaded before it can play: ${done} of ${sounds.length} files are here.`;
    Object.assign(notice, { textContent, hidden: false });
  });
  notice.hidden = true;
  player.inert = false;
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
for (const button of versionButtons) button.addEventListener("click", () => chooseVersion(button));
playButton.addEventListener("click", togglePlay);
seekBar.addEventListener("input", () => seek(seekBar.valueAsNumber));
panBar.addEventListener("input", () => view.moveTo(panBar.valueAsNumber));
zoomIn.addEventListener("click", () => zoomBy(2));
zoomOut.addEventListener("click", () => zoomBy(0.5));
document.addEventListener("keydown", onKey);
window.addEventListener("resize", () => view.moveTo(view.start));
releaseAfterPointer(document.body, "button, summary, input");

void loadSounds();
linkToIndex();
applySolos();
view.moveTo(0);
draw();
