// Fingers on the listening test: only a tap or a drag that was meant for a slider rates.

import assert from "node:assert/strict";
import { test } from "node:test";

import { IS_TOUCH, press, touch } from "./browsers.js";
import { becomes, narrow } from "./harness.js";
import { heading, onDisk, played, rateAll, serve, shown } from "./trials.js";

/** @import { Page } from "playwright-core" */

const WITH_FINGERS = { skip: !IS_TOUCH && "it needs fingers" };

/**
 * Brings an item's slider to the middle of the screen, and gives the points at some pixels from its 85.
 * @param {Page} page
 * @param {number} item
 */
async function around(page, item) {
  const track = page.locator("#items .track").nth(item);
  await track.evaluate((element) => element.scrollIntoView({ block: "center" }));
  const box = await track.evaluate((element) => element.getBoundingClientRect().toJSON());
  return (/** @type {number} */ right, /** @type {number} */ down) => ({ x: box.x + 0.82 * box.width + right, y: box.y + box.height / 2 + down });
}

test("a scroll or a pinch that begins as a drag leaves the rating as it was", WITH_FINGERS, async (t) => {
  const { folder, context, page, begin } = await serve(t, "mushra");
  await begin();
  await narrow(page);
  const screen = await context.newCDPSession(page);
  /** @type {Record<string, [number, number][][]>} Each finger's way from where the first came down. */
  const gestures = {
    "a curved scroll": [[[0, 0]], [[-9, 0]], [[-10, 2]], [[-10, 30]], [[-10, 80]], [[-10, 150]]],
    "a curve too wide for the browser to scroll": [[[0, 0]], [[-12, 0]], [[-25, 2]], [[-28, 30]], [[-28, 80]], [[-28, 150]]],
    "a second finger": [[[0, 0]], [[-12, 0]], [[-25, 0]], [[-25, 0], [-120, -150]]],
    "a pinch": [[[0, 0]], [[-12, 0]], [[-25, 0]], [[-25, 0], [-180, 60]], [[-50, 0], [-150, 50]], [[-80, 0], [-120, 40]]],
  };
  /** @param {string} expected */
  const tryAll = async (expected) => {
    for (const [name, moments] of Object.entries(gestures)) {
      const at = await around(page, 0);
      await touch(screen, moments.map((fingers) => fingers.map((finger) => at(...finger))));
      await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
      assert.equal(await shown(page), expected, name);
    }
  };
  await tryAll("– – –");
  await rateAll(page);
  await tryAll("60 70 80");
  await page.reload();
  await heading(page, "Training");
  await page.keyboard.press("n");
  await heading(page, "Trial 1 of 2");
  assert.deepEqual(Object.values(onDisk(folder).answers[0].ratings).sort(), [60, 70, 80]);
});

test("the second tap of a double tap on Go on does not rate", WITH_FINGERS, async (t) => {
  const { context, server, page, begin } = await serve(t, "mushra");
  await begin();
  await narrow(page);
  await rateAll(page);
  await page.goto(server.url);
  const button = page.getByRole("button", { name: "Go on" });
  await button.waitFor();
  const { x, y } = await button.evaluate((element) => element.getBoundingClientRect().toJSON());
  const screen = await context.newCDPSession(page);
  const start = Date.now() / 1000;
  // The taps carry their own times, so a slow machine cannot part them.
  const tapAt = async (/** @type {number} */ seconds) => {
    await screen.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [{ x: x + 5, y: y + 15 }], timestamp: start + seconds });
    await screen.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [], timestamp: start + seconds + 0.05 });
    await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
  };
  await tapAt(0);
  await heading(page, "Training");
  // Wherever the layout has put the button, a slider is now under it.
  await page.locator("#items .track").first().evaluate((track, top) => Object.assign(track.style, { position: "fixed", inset: `${top}px 0 auto`, zIndex: 9 }), y);
  await tapAt(0.3);
  assert.equal(await shown(page), "60 70 80");
  await tapAt(2);
  await becomes(async () => (await shown(page)) === "60 70 80", false);
});

test("in a restored tab, a drag starts the sound, and silence never shows Pause", WITH_FINGERS, async (t) => {
  const { context, page, begin } = await serve(t, "mushra");
  await begin();
  const at = await around(page, 0);
  const scrolled = await page.evaluate(() => scrollY);
  const restore = async () => {
    const tab = await context.newPage();
    const screen = await context.newCDPSession(tab);
    // Playwright's own ways to read a page count as a tap on it, after which any sound may play.
    const read = async (/** @type {string} */ expression) => (await screen.send("Runtime.evaluate", { expression })).result.value;
    await screen.send("Page.navigate", { url: page.url() });
    await becomes(() => read("document.querySelector('#trial')?.hidden"), false);
    await read(`scrollTo(0, ${scrolled})`);
    assert.equal(await read("new AudioContext().state"), "suspended");
    return { tab, screen, read };
  };

  const cancelled = await restore();
  for (const right of [0, -20, -40]) {
    await cancelled.screen.send("Input.dispatchTouchEvent", { type: right ? "touchMove" : "touchStart", touchPoints: [at(right, 0)] });
  }
  await becomes(() => cancelled.read("document.querySelectorAll('.rated').length"), 1);
  assert.equal(await cancelled.read("document.querySelector('#play').textContent"), "Play");
  await cancelled.screen.send("Input.dispatchTouchEvent", { type: "touchCancel", touchPoints: [] });
  await press(cancelled.tab.locator("#play"));
  await played(cancelled.tab, 0);
  await cancelled.tab.close();

  await page.evaluate(() => localStorage.clear());
  const { screen, read } = await restore();
  await touch(screen, [0, -20, -40, -60].map((right) => [at(right, 0)]));
  await becomes(() => read("document.querySelectorAll('.played').length"), 1);
  assert.equal(await read("document.querySelector('#play').textContent"), "Pause");
});
