// A batch's index, opened from disk.

import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";

import { press } from "./browsers.js";
import { SAMPLES, assertAdapts, setUp } from "./harness.js";

test("the index", async (t) => {
  const { folder, open, unmix } = await setUp(t);
  mkdirSync(join(folder, "takes/day 1"), { recursive: true });
  for (const name of ["day 1/take2", "take2", "take10"]) copyFileSync(join(SAMPLES, "two-talkers.flac"), join(folder, `takes/${name}.flac`));
  const batch = (/** @type {string[]} */ ...more) => unmix("batch", join(folder, "takes"), "-n", "2", "--method", "ica", "-o", "out", ...more);
  batch("--report");
  const page = await open("out/index.html");
  const rows = async () => (await page.locator("tbody tr").allInnerTexts()).map((row) => row.replace(/\s+/g, " ").trim());

  await t.test("is in natural order, and each report leads back to it", async () => {
    assert.deepEqual(await page.getByRole("link").allInnerTexts(), ["day 1/take2.flac", "take2.flac", "take10.flac"]);
    await assertAdapts(page);
    for (const name of ["day 1/take2.flac", "take10.flac"]) {
      await press(page.getByRole("link", { name }));
      await press(page.getByRole("link", { name: "All recordings" }));
      await page.getByRole("heading", { name: "3 recordings" }).waitFor();
    }
  });

  await t.test("shows the failures that the summary shows, and no folder", async () => {
    for (const name of ["take2.flac", "take3.wav"]) writeFileSync(join(folder, "takes", name), "not audio");
    assert.throws(() => batch("--report"), /2 of 4 recordings failed/);
    await page.reload();
    const statuses = readFileSync(join(folder, "out/summary.csv"), "utf8").trim().split("\n").slice(1).map((line) => line.split(",")[1]);
    assert.deepEqual(statuses, ["unchanged", "failed", "failed", "unchanged"]);
    assert.deepEqual(await page.locator("td:nth-child(2)").allInnerTexts(), statuses);
    assert.match((await rows())[1], /^take2.flac take2.flac: .+ failed$/);
    assert.equal((await rows())[3], "take10.flac unchanged 2 12.0 s");
    assert.deepEqual(await page.getByRole("link").allInnerTexts(), ["day 1/take2.flac", "take10.flac"]);
    assert.ok(!(await page.content()).includes(basename(folder)));
    await assertAdapts(page);
  });

  await t.test("has no dead link after a run without reports", async () => {
    assert.throws(() => batch("--force"), /2 of 4 recordings failed/);
    await page.reload();
    assert.equal((await rows())[3], "take10.flac done 2 12.0 s");
    assert.equal(await page.getByRole("link").count(), 0);
  });
});
