// The first tap of a double tap may bring up a trial, and the second would then land on one of its controls.

/** In milliseconds and pixels: a press this soon after another, and this near it, is its repeat. */
const REPEAT = { time: 700, distance: 40 };

/** @type {PointerEvent | undefined} */
let lastPress;
let hasPageChanged = false;
let isIgnored = false;

/** From now on, repeats of the last press do nothing. */
export function ignoreRepeatedPress() {
  hasPageChanged = true;
}

/** @param {PointerEvent} event */
function onPress(event) {
  isIgnored =
    hasPageChanged &&
    lastPress !== undefined &&
    event.timeStamp - lastPress.timeStamp < REPEAT.time &&
    Math.hypot(event.clientX - lastPress.clientX, event.clientY - lastPress.clientY) < REPEAT.distance;
  hasPageChanged = isIgnored;
  lastPress = event;
}

/** @param {UIEvent} event */
function dropIfIgnored(event) {
  // A click that was made with a key has a `detail` of 0.
  if (!isIgnored || (event.type === "click" && event.detail === 0)) return;
  event.preventDefault();
  event.stopPropagation();
}

window.addEventListener("pointerdown", onPress, { capture: true });
for (const type of /** @type {const} */ (["pointerdown", "mousedown", "click"])) window.addEventListener(type, dropIfIgnored, { capture: true });
