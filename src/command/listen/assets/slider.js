// Sliders that a finger can scroll over. A range input jumps to wherever a finger lands, so the
// input is left the keyboard, and the track around it takes the pointer.

/** In pixels: a finger that has gone this far, and more sideways than up or down, is dragging. */
const SLOP = 8;

/**
 * Calls `set` with a share of the track's width on a click, a tap or a drag, and never on a scroll.
 * @param {HTMLElement} track
 * @param {number} inset how many pixels at either end lie outside the scale
 * @param {(share: number) => void} set
 * @param {AbortSignal} signal
 */
export function followPointer(track, inset, set, signal) {
  /** @type {PointerEvent | undefined} */
  let down;
  let dragging = false;
  /** @param {MouseEvent} event */
  const setAt = ({ clientX }) => {
    const { left, width } = track.getBoundingClientRect();
    set(Math.max(0, Math.min(1, (clientX - left - inset) / (width - 2 * inset))));
  };
  /** @param {PointerEvent} event */
  const press = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    down = event;
    dragging = event.pointerType === "mouse";
    track.setPointerCapture(event.pointerId);
    if (dragging) setAt(event);
  };
  /** @param {PointerEvent} event */
  const move = (event) => {
    if (event.pointerId !== down?.pointerId) return;
    dragging ||= Math.abs(event.clientX - down.clientX) > Math.max(SLOP, 2 * Math.abs(event.clientY - down.clientY));
    if (dragging) setAt(event);
  };
  track.addEventListener("pointerdown", press, { signal });
  track.addEventListener("pointermove", move, { signal });
  for (const type of ["pointerup", "pointercancel"]) track.addEventListener(type, () => (down = undefined), { signal });
  // Only the browser knows a tap from a touch that stops a scroll.
  track.addEventListener("click", (event) => event.target === track && !dragging && setAt(event), { signal });
  // This would select text, and take the focus from the input.
  track.addEventListener("mousedown", (event) => event.preventDefault(), { signal });
}
