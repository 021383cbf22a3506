// What the test's scripts share with the report's.

/**
 * The element that `selector` finds, which must be of the given type.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [within]
 * @returns {T}
 */
export function find(selector, type, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * Keeps the focus off controls that are worked by mouse or finger, so that the page's own keys go on
 * working. A control that is reached with Tab keeps the focus, and with it its usual keys.
 * @param {Element} within
 * @param {string} controls a selector
 */
export function releaseAfterPointer(within, controls) {
  /** @param {Event} event */
  const release = (event) => {
    const focused = document.activeElement;
    const isOnControl = event.target instanceof Element && event.target.closest(controls);
    // A click that was made with a key has a `detail` of 0.
    const isByKey = event.type === "click" && event instanceof UIEvent && event.detail === 0;
    if (isOnControl && !isByKey && focused instanceof HTMLElement) focused.blur();
  };
  for (const type of ["pointerup", "click"]) within.addEventListener(type, release);
}
