// What the tests of the listening test share.

import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";

import { press } from "./browsers.js";
import { setUp } from "./harness.js";
import { plus, save, talker } from "./sounds.js";

/**
 * @import { TestContext } from "node:test"
 * @import { Page } from "playwright-core"
 */

/** @param {string} path */
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/**
 * What the server has on disk about the only listener, and the conditions of their next step.
 * @param {string} folder
 */
export function onDisk(folder) {
  const [file] = readdirSync(join(folder, "listening/listeners")).filter((found) => found.endsWith(".json"));
  const { steps, answers, name } = readJson(join(folder, "listening/listeners", file));
  const { trials } = readJson(join(folder, "listening/test.json"));
  /** @type {{trial: number, order: number[]} | undefined} */
  const step = steps[answers.length];
  /** @type {string[]} */
  const conditions = step?.order.map((item) => trials[step.trial].items[item].condition) ?? [];
  const url = (/** @type {number} */ slot) => `/listeners/${file.replace(".json", "")}/${answers.length}/${slot}`;
  return { name, answers, conditions, url };
}

/**
 * @param {Page} page
 * @param {string} name
 */
export const heading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();

/**
 * @param {Page} page
 * @param {number} item
 */
export const played = (page, item) => page.locator("#items .item").nth(item).and(page.locator(".played")).waitFor();

/**
 * Serves two trials whose sources are silent for the first 2 s: MUSHRA of three items, or A/B.
 * @param {TestContext} t
 * @param {"mushra" | "preference"} kind
 */
export async function serve(t, kind) {
  const tools = await setUp(t);
  const sources = [talker(1, 6, [[2, 6]]), talker(2, 6, [[2, 6]])];
  save(join(tools.folder, "take.wav"), plus(sources[0], sources[1], 1));
  for (const [index, source] of sources.entries()) {
    save(join(tools.folder, `good/${index}.wav`), plus(source, sources[1 - index], 0.1));
    save(join(tools.folder, kind === "mushra" ? `take.references/${index}.wav` : `other/${index}.wav`), source);
  }
  const server = await tools.listen("take.wav", "--port", "0", "--no-methods", "-c", "good", ...(kind === "mushra" ? [] : ["-c", "other"]));
  const page = await tools.context.newPage();
  const begin = async () => {
    await page.goto(server.url);
    await enrol(page, "script");
    await heading(page, "Training");
  };
  return { ...tools, server, page, begin };
}

/**
 * @param {Page} page
 * @param {string} name
 */
export async function enrol(page, name) {
  await page.getByLabel("Your name").fill(name);
  await press(page.getByRole("button", { name: "Begin" }));
}

/**
 * Plays the three items and gives them 60, 70 and 80.
 * @param {Page} page
 */
export async function rateAll(page) {
  for (const item of [0, 1, 2]) {
    await page.keyboard.press(String(item + 1));
    for (let step = 0; step <= item; step++) await page.keyboard.press("Shift+ArrowRight");
    await played(page, item);
  }
}

/** @param {Page} page */
export const shown = async (page) => (await page.locator("output").allInnerTexts()).join(" ");
/** @param {Page} page */
export const status = (page) => page.locator("#status").innerText();
