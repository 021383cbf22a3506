// The binary, a scratch folder and a browser, for one test.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { isDeepStrictEqual } from "node:util";

import { IS_FIREFOX, TIMEOUT, openBrowser } from "./browsers.js";

/**
 * @import { TestContext } from "node:test"
 * @import { Page } from "playwright-core"
 */

export const SAMPLES = fileURLToPath(new URL("../../samples", import.meta.url));
const UNMIX = resolve(process.env.UNMIX ?? "target/debug/unmix");

/**
 * Everything is cleared away when the test ends, and an uncaught error in any page fails it.
 * @param {TestContext} test
 */
export async function setUp(test) {
  const folder = mkdtempSync(join(tmpdir(), "unmix-"));
  /** @type {(() => Promise<unknown>)[]} */
  const closers = [];
  /** @type {string[]} */
  const faults = [];
  test.after(async () => {
    for (const close of closers.reverse()) await close();
    rmSync(folder, { recursive: true });
    assert.deepEqual(faults, []);
  });
  const context = await openBrowser(folder, (close) => closers.push(close));
  context.on("weberror", (error) => faults.push(String(error.error())));
  context.on("request", (request) => {
    if (!/^(file:|data:|blob:|http:\/\/127\.0\.0\.1:)/.test(request.url())) faults.push(`fetched ${request.url()}`);
  });

  /**
   * Opens a page from disk.
   * @param {string} path
   */
  async function open(path) {
    const page = await context.newPage();
    await page.goto(pathToFileURL(join(folder, path)).href);
    return page;
  }

  /**
   * Runs unmix to its end, and returns what it printed.
   * @param {string[]} args
   */
  const unmix = (...args) => execFileSync(UNMIX, args, { cwd: folder, encoding: "utf8", stdio: "pipe" });

  /**
   * Starts `unmix listen`, and waits until it serves.
   * @param {string[]} args
   */
  async function listen(...args) {
    const server = spawn(UNMIX, ["listen", ...args], { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
    const exited = once(server, "exit");
    const kill = (/** @type {NodeJS.Signals} */ signal = "SIGKILL") => (server.kill(signal), exited);
    closers.push(kill);
    const lines = [];
    for await (const line of createInterface(server.stderr)) {
      const url = /^Open (\S+)/.exec(line)?.[1];
      if (url) return { url, port: new URL(url).port, kill, signal: server.kill.bind(server) };
      lines.push(line);
    }
    throw new Error(`the server did not start: ${lines.join("\n")}`);
  }

  return { folder, context, open, unmix, listen };
}

/**
 * Waits until `read` gives what is expected, and otherwise fails with what it gave.
 * @param {() => Promise<unknown>} read
 * @param {unknown} expected
 */
export async function becomes(read, expected) {
  for (const end = Date.now() + TIMEOUT; Date.now() < end; await setTimeout(20)) {
    if (isDeepStrictEqual(await read(), expected)) return;
  }
  assert.deepEqual(await read(), expected);
}

/**
 * Narrows the window to a phone's.
 * @param {Page} page
 */
export async function narrow(page) {
  await page.setViewportSize({ width: 360, height: 740 });
  await becomes(() => page.evaluate(() => Math.max(innerWidth, document.documentElement.scrollWidth)), 360);
}

/**
 * Holds a page to a phone's width without scrolling sideways, and to following the dark setting.
 * @param {Page} page
 */
export async function assertAdapts(page) {
  // Playwright cannot change that setting in a stock Firefox.
  if (!IS_FIREFOX) {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    await becomes(async () => (await background()) === light, false);
    await page.emulateMedia({ colorScheme: "light" });
  }
  await narrow(page);
  await page.setViewportSize({ width: 1280, height: 800 });
  await becomes(() => page.evaluate(() => innerWidth), 1280);
}
