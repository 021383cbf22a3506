// A test that the first release stored, with ratings that were made up for it.

import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { press } from "./browsers.js";
import { narrow, setUp } from "./harness.js";
import { heading, played } from "./trials.js";

test("its results show their intervals on a narrow window, and its listeners can go on", async (t) => {
  const { folder, open, unmix, listen } = await setUp(t);
  cpSync(new URL("../judging/stored-test", import.meta.url), join(folder, "listening"), { recursive: true });
  unmix("listen", "--results");
  const page = await open("listening/results.html");
  await narrow(page);
  assert.match(await page.getByRole("row", { name: /^good \d/ }).innerText(), /80\.0\s+55\.2 to 100\.0\s+3/);

  await page.goto((await listen("--port", "0")).url);
  await page.getByLabel("Your name").fill("made up 2");
  await press(page.getByRole("button", { name: "Begin" }));
  await press(page.getByRole("button", { name: "That was me" }));
  await heading(page, "Trial 2 of 4");
  await press(page.getByRole("button", { name: "Play item 1" }));
  await played(page, 0);
});
