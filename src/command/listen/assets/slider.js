// Sliders that a finger can scroll over. A range input jumps to wherever a finger lands, so the
// input is left the keyboard, and the track around it takes the pointer.

/** In pixels: a finger that has gone this far, and more sideways than up or down, is dragging. */
const SLOP = 8;
/** In pixels: one that then goes this far up or down, and further than sideways, was meant to scroll. */
const SCROLL = 40;

/**
 * @typedef {object} Value what a track sets
 * @property {(share: number) => void} set takes a share of the track's width
 * @property {() => () => void} remember gives a function that brings back the value of this moment
 */

/**
 * Sets `value` on a click, a tap or a drag. A drag that turns out to be a scroll or a pinch is undone.
 * @param {HTMLElement} track
 * @param {number} inset how many pixels at either end lie outside the scale
 * @param {Value} value
 * @param {AbortSignal} signal
 */
export function followPointer(track, inset, value, signal) {
  /** @type {PointerEvent | undefined} */
  let down;
  /** @type {(() => void) | undefined} From when the latest press became a drag. */
  let restore;
  /** @param {MouseEvent} event */
  const setAt = ({ clientX }) => {
    const { left, width } = track.getBoundingClientRect();
    value.set(Math.max(0, Math.min(1, (clientX - left - inset) / (width - 2 * inset))));
  };
  const undo = () => {
    if (down) restore?.();
    down = undefined;
  };
  /** @param {PointerEvent} event */
  const move = (event) => {
    if (event.pointerId !== down?.pointerId) return;
    const [sideways, upOrDown] = [event.screenX - down.screenX, event.screenY - down.screenY].map(Math.abs);
    const isMouse = event.pointerType === "mouse";
    if (!isMouse && upOrDown > Math.max(SCROLL, sideways)) return undo();
    if (isMouse || sideways > Math.max(SLOP, 2 * upOrDown)) restore ??= value.remember();
    if (restore) setAt(event);
  };
  /** @param {PointerEvent} event */
  const press = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    [down, restore] = [event, undefined];
    track.setPointerCapture(event.pointerId);
    move(event);
  };
  /** @param {PointerEvent} event */
  const lift = (event) => {
    // A finger may start the sound only as it is lifted, so the value is set once more.
    if (event.pointerType !== "mouse") move(event);
    down = undefined;
  };
  track.addEventListener("pointerdown", press, { signal });
  track.addEventListener("pointermove", move, { signal });
  track.addEventListener("pointerup", lift, { signal });
  track.addEventListener("pointercancel", undo, { signal });
  window.addEventListener("pointerdown", ({ isPrimary }) => isPrimary || undo(), { signal });
  // Only the browser knows a tap from a touch that stops a scroll.
  track.addEventListener("click", (event) => event.target === track && !restore && setAt(event), { signal });
  // This would select text, and take the focus from the input.
  track.addEventListener("mousedown", (event) => event.preventDefault(), { signal });
}
