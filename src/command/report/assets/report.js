// The report's player. A page opened from disk may not read audio files, but <audio> elements may
// stream them. So each lane has an element, all of them always run, and the first is the clock.

import { find } from "./dom.js";

/** In seconds: a lane further than this from the others is hurried or slowed until it is in step. */
const SLACK = 0.008;
/** In seconds: a lane further than this from the others jumps. */
const LOST = 0.25;
/** A volume of -140 dB. A browser takes a lane that is truly muted off the sound card, and it falls out of step. */
const UNHEARD = 1e-7;
/** In seconds: the step of the arrow keys. */
const SEEK_STEP = 5;
/** In seconds: the distances that the ruler's marks may have. */
const RULER_STEPS = [0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200];

const player = find("#player", HTMLElement);
const playButton = find("#play", HTMLButtonElement);
const zoomIn = find("#zoom-in", HTMLButtonElement);
const zoomOut = find("#zoom-out", HTMLButtonElement);
const seekBar = find("#seek", HTMLInputElement);
const ruler = find("#ruler", HTMLElement);
const lanes = [...document.querySelectorAll(".lane")].map((row) => ({
  row,
  audio: find("audio", HTMLAudioElement, row),
  solo: find(".solo", HTMLButtonElement, row),
  mute: find(".mute", HTMLButtonElement, row),
}));
const [mixture] = lanes;
const clock = mixture.audio;
const length = Number(player.dataset.seconds);
/** Past this, the pictures have no more to show. */
const mostZoom = Math.min(32, length / 2);

/** The stretch on show: 1 / zoom of the recording, from the second `start`. */
const view = { zoom: 1, start: 0 };
/** @type {number[] | undefined} Where the lanes were when they were told to play, until all have begun. */
let startedAt;

/** @param {HTMLButtonElement} button */
const isOn = (button) => button.ariaPressed === "true";

/**
 * @param {number} seconds
 * @param {boolean} tenths
 */
function timeText(seconds, tenths) {
  const time = new Date(Math.round(seconds * 1000));
  const hours = length >= 3600 ? `${Math.floor(seconds / 3600)}:` : "";
  const rest = time.toISOString().slice(14, tenths ? 21 : 19);
  return hours ? hours + rest : rest.replace(/^0/, "");
}

/** @param {string} text */
function complain(text) {
  Object.assign(find("#problem", HTMLElement), { textContent: text, hidden: false });
}

/** Soloed lanes are heard if there are any, and otherwise those that are not muted. */
function applySolos() {
  const anySolo = lanes.some((lane) => isOn(lane.solo));
  for (const lane of lanes) {
    const heard = anySolo ? isOn(lane.solo) : !isOn(lane.mute);
    lane.audio.volume = heard ? 1 : UNHEARD;
    lane.row.classList.toggle("unheard", !heard);
  }
}

/**
 * Solos a lane in place of the others, or as well as them with `add`; again, to let it go.
 * @param {typeof mixture} lane
 * @param {boolean} add
 */
function toggleSolo(lane, add) {
  const soloed = lanes.filter((other) => isOn(other.solo));
  const release = soloed.includes(lane) && (add || soloed.length === 1);
  if (!add) soloed.forEach((other) => (other.solo.ariaPressed = "false"));
  lane.solo.ariaPressed = String(!release);
  applySolos();
}

/** @param {typeof mixture} lane */
function toggleMute(lane) {
  lane.mute.ariaPressed = String(!isOn(lane.mute));
  lane.solo.ariaPressed = "false";
  applySolos();
}

/** @param {number} seconds */
function seek(seconds) {
  startedAt = undefined;
  for (const { audio } of lanes) audio.currentTime = Math.max(0, Math.min(length, seconds));
  draw();
}

function playAll() {
  for (const { audio } of lanes) audio.play().catch(ignoreInterruption);
}

function togglePlay() {
  if (clock.paused) playAll();
  else clock.pause();
}

/**
 * Pausing before playback has begun rejects `play()`, and a missing file is reported by its own event.
 * @param {Error} error
 */
function ignoreInterruption(error) {
  if (!["AbortError", "NotSupportedError"].includes(error.name)) complain(error.message);
}

/** The lanes follow one that is heard, so that a solo never changes its speed. */
function keepInStep() {
  if (clock.paused || lanes.some(({ audio }) => audio.seeking)) return;
  const running = lanes.map(({ audio }) => audio).filter((audio) => !audio.paused && !audio.error);
  const leader = running.find((audio) => audio.volume > UNHEARD) ?? clock;
  for (const audio of running) {
    const behind = leader.currentTime - audio.currentTime;
    if (Math.abs(behind) > LOST) audio.currentTime = leader.currentTime;
    // At most 2% fast or slow, which is a third of a semitone and passes within a second or two.
    else audio.playbackRate = Math.abs(behind) > SLACK ? 1 + Math.max(-0.02, Math.min(0.02, 2 * behind)) : 1;
  }
}

/**
 * @param {number} zoom
 * @param {number} start
 */
function show(zoom, start) {
  const span = length / zoom;
  Object.assign(view, { zoom, start: Math.max(0, Math.min(length - span, start)) });
  player.style.setProperty("--zoom", String(zoom));
  player.style.setProperty("--start", String(view.start / length));
  zoomOut.disabled = zoom === 1;
  zoomIn.disabled = 2 * zoom > mostZoom;

  const step = RULER_STEPS.find((seconds) => (seconds / span) * ruler.clientWidth >= 70) ?? span;
  ruler.replaceChildren();
  for (let count = Math.ceil(view.start / step); (count + 0.5) * step < view.start + span; count++) {
    const mark = ruler.appendChild(document.createElement("span"));
    mark.textContent = timeText(count * step, step < 1);
    mark.style.left = `${(100 * (count * step - view.start)) / span}%`;
  }
}

/** @param {number} factor */
function zoomBy(factor) {
  const zoom = view.zoom * factor;
  if (zoom >= 1 && zoom <= mostZoom) show(zoom, clock.currentTime - length / zoom / 2);
}

function draw() {
  const now = clock.currentTime;
  const span = length / view.zoom;
  if (now < view.start || now > view.start + span) show(view.zoom, now - span / 20);
  player.style.setProperty("--now", String(now / length));
  seekBar.valueAsNumber = now;
  seekBar.ariaValueText = timeText(now, false);
  find("#clock", HTMLElement).textContent = `${timeText(now, length < 600)} / ${timeText(length, length < 600)}`;
}

/** Lanes get their outputs one after another, up to 0.1 s apart. Once all run, a seek lands them together. */
function lineUpOnceRunning() {
  const from = startedAt;
  if (!from || lanes.some(({ audio }, index) => !audio.error && audio.currentTime <= from[index])) return;
  seek(clock.currentTime);
}

function animate() {
  lineUpOnceRunning();
  draw();
  if (!clock.paused) requestAnimationFrame(animate);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const lane = lanes[Number(/^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1])];
  if (event.key === "+" || event.key === "=") zoomBy(2);
  else if (event.key === "-") zoomBy(0.5);
  else if (lane && event.shiftKey) toggleMute(lane);
  else if (lane) toggleSolo(lane, false);
  else if (event.key === " ") togglePlay();
  else if (event.key === "ArrowLeft") seek(clock.currentTime - SEEK_STEP);
  else if (event.key === "ArrowRight") seek(clock.currentTime + SEEK_STEP);
  else return;
  event.preventDefault();
}

// The other lanes follow the clock's events, so that a keyboard's media keys work too.
clock.addEventListener("play", () => {
  if (!clock.paused) playAll();
  startedAt = lanes.map(({ audio }) => audio.currentTime);
  playButton.textContent = "Pause";
  animate();
});
clock.addEventListener("pause", () => {
  if (!clock.paused) return;
  for (const { audio } of lanes) audio.pause();
  seek(clock.ended ? 0 : clock.currentTime);
  playButton.textContent = "Play";
});
clock.addEventListener("timeupdate", keepInStep);

for (const lane of lanes) {
  const missing = () => complain(`${lane.audio.getAttribute("src")} cannot be played. Keep this page in its folder.`);
  lane.audio.addEventListener("error", missing);
  if (lane.audio.error) missing();
  // Keeping the pitch would cut the sound into grains whenever a lane is hurried.
  lane.audio.preservesPitch = false;
  lane.solo.addEventListener("click", (event) => toggleSolo(lane, event.shiftKey));
  lane.mute.addEventListener("click", () => toggleMute(lane));
}
for (const strip of player.querySelectorAll("div.strip")) {
  /** @type {HTMLElement} */ (strip).addEventListener("click", (event) => {
    const { left, width } = strip.getBoundingClientRect();
    seek(view.start + (((event.clientX - left) / width) * length) / view.zoom);
  });
}
playButton.addEventListener("click", togglePlay);
seekBar.addEventListener("input", () => seek(seekBar.valueAsNumber));
zoomIn.addEventListener("click", () => zoomBy(2));
zoomOut.addEventListener("click", () => zoomBy(0.5));
document.addEventListener("keydown", onKey);
// Space always plays; without this, letting it go would also press the button that has the focus.
document.addEventListener("keyup", (event) => event.key === " " && event.preventDefault());
window.addEventListener("resize", () => show(view.zoom, view.start));

applySolos();
show(1, 0);
draw();
