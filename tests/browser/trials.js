// What the tests of the listening test share.

import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";

/** @import { Page } from "playwright-core" */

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
