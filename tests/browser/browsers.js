// The browser that UNMIX_BROWSER names: chromium, touch (Chromium with a touch screen) or firefox.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { chromium, firefox } from "playwright-core";

/** @import { CDPSession, Locator } from "playwright-core" */

export const IS_FIREFOX = process.env.UNMIX_BROWSER === "firefox";
export const IS_TOUCH = process.env.UNMIX_BROWSER === "touch";
/** In milliseconds. Only a test that fails waits this long, so it is generous enough for a busy machine. */
export const TIMEOUT = 120_000;

/**
 * @param {string} scratch a folder of its own
 * @param {(close: () => Promise<unknown>) => void} atEnd takes what has to be closed, in reverse order
 */
export async function openBrowser(scratch, atEnd) {
  const browser = IS_FIREFOX
    ? // This channel drives a stock Firefox by WebDriver BiDi. From 1.65 on, Playwright sends it a command that ESR 153 lacks.
      await firefox.launch({
        channel: "moz-firefox",
        executablePath: process.env.FIREFOX,
        env: { ...process.env, PULSE_SERVER: await soundServer(scratch, atEnd) },
      })
    : await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
  atEnd(() => browser.close());
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, hasTouch: IS_TOUCH, isMobile: IS_TOUCH });
  context.setDefaultTimeout(TIMEOUT);
  return context;
}

/**
 * Starts a PulseAudio that plays into nothing, and gives its address.
 * @param {string} scratch
 * @param {(close: () => Promise<unknown>) => void} atEnd
 */
async function soundServer(scratch, atEnd) {
  const socket = join(scratch, "pulse.socket");
  const modules = ["-L", "module-null-sink norewinds=1", "-L", `module-native-protocol-unix socket=${socket} auth-anonymous=1`];
  const env = { PATH: process.env.PATH, HOME: scratch, XDG_RUNTIME_DIR: scratch };
  const server = spawn("pulseaudio", ["-n", "--exit-idle-time=-1", "--use-pid-file=no", ...modules], { env, stdio: "ignore" });
  const exited = once(server, "exit");
  atEnd(() => (server.kill(), exited));
  while (!existsSync(socket)) {
    if (server.exitCode !== null) throw new Error("pulseaudio did not start");
    await setTimeout(20);
  }
  return `unix:${socket}`;
}

/**
 * Clicks or taps: in the middle, or `share` of the way across.
 * @param {Locator} target
 * @param {number} [share]
 */
export async function press(target, share) {
  const position = share === undefined ? undefined : await target.evaluate((box, x) => ({ x: x * box.clientWidth, y: box.clientHeight / 2 }), share);
  await (IS_TOUCH ? target.tap({ position }) : target.click({ position }));
}

/**
 * Drags the mouse or a finger, from `share` of the way across `target`, by some pixels.
 * @param {Locator} target
 * @param {number} share
 * @param {{right?: number, down?: number}} by
 */
export async function drag(target, share, { right = 0, down = 0 }) {
  const page = target.page();
  await target.evaluate((element) => element.scrollIntoView({ block: "center" }));
  const box = await target.evaluate((element) => element.getBoundingClientRect().toJSON());
  const at = (/** @type {number} */ done) => ({
    x: Math.round(box.x + share * box.width + done * right),
    y: Math.round(box.y + box.height / 2 + done * down),
  });
  const way = [0, 0.2, 0.4, 0.6, 0.8, 1].map(at);
  if (IS_TOUCH) return touch(await page.context().newCDPSession(page), way.map((point) => [point]));
  await page.mouse.move(at(0).x, at(0).y);
  await page.mouse.down();
  for (const { x, y } of way) await page.mouse.move(x, y);
  await page.mouse.up();
}

/**
 * Puts fingers on the screen, moves them, and lifts them.
 * @param {CDPSession} screen
 * @param {{x: number, y: number}[][]} moments where each finger is at each
 */
export async function touch(screen, moments) {
  for (const [moment, fingers] of moments.entries()) {
    const type = fingers.length > (moments[moment - 1]?.length ?? 0) ? "touchStart" : "touchMove";
    await screen.send("Input.dispatchTouchEvent", { type, touchPoints: fingers.map((finger, id) => ({ ...finger, id })) });
  }
  // A finger that is lifted a second after it has stopped flings nothing, and a fling would swallow the next tap.
  await screen.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [], timestamp: Date.now() / 1000 + 1 });
}
