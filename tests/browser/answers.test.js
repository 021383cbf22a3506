// A listener's answer is what they meant, and is never changed or lost. The ratings are scripted.

import assert from "node:assert/strict";
import { once } from "node:events";
import { renameSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { test } from "node:test";

import { IS_TOUCH, drag, press } from "./browsers.js";
import { becomes, narrow } from "./harness.js";
import { enrol, heading, onDisk, played, rateAll, serve, shown, status } from "./trials.js";

/** @param {{ratings: Record<string, number>}} answer */
const sorted = ({ ratings }) => Object.values(ratings).sort().join(" ");

test("in A/B the arrows choose wherever the focus is, and Space presses a focused button", async (t) => {
  const { page, begin } = await serve(t, "preference");
  await begin();
  const chosen = () => page.locator("#choice label:has(:checked)").innerText().then((text) => text.trim());
  for (const reach of [press, (/** @type {import("playwright-core").Locator} */ choice) => choice.focus()]) {
    for (const [key, expected] of [["ArrowLeft", "A is better"], ["ArrowRight", "B is better"], ["ArrowDown", "No preference"]]) {
      await reach(page.getByLabel(expected));
      await page.keyboard.press(key);
      assert.equal(await chosen(), expected);
    }
  }
  await page.getByRole("button", { name: "Loop" }).focus();
  await page.keyboard.press("Space");
  await page.getByRole("button", { name: "Loop", pressed: false }).waitFor();
  assert.equal(await page.locator("#play").innerText(), "Play");

  await press(page.getByRole("button", { name: "Loop" }));
  await page.keyboard.press("Space");
  await page.getByRole("button", { name: "Pause" }).waitFor();
  assert.equal(await page.locator("#loop").getAttribute("aria-pressed"), "true");
});

test("a trial's controls", async (t) => {
  const { page, begin } = await serve(t, "mushra");
  await begin();
  const track = page.locator("#items .track").first();

  await t.test("the reason why N is refused is in view", async () => {
    for (const height of [500, 800]) {
      await page.setViewportSize({ width: 1280, height });
      await page.keyboard.press("n");
      await page.locator("#status.refused").getByText("Still to play: 1, 2, 3.").waitFor();
      await becomes(() => page.locator("#status").evaluate((text) => text.getBoundingClientRect().bottom <= innerHeight), true);
    }
  });

  await t.test("it starts at the source's first sound, and silence is not hearing", async () => {
    assert.equal(await page.locator("#clock").innerText(), "1.9 / 6.0 s");
    await page.getByLabel("Start of the loop").fill("0");
    await page.getByLabel("End of the loop").fill("1.8");
    await page.keyboard.press("1");
    await page.waitForFunction(() => document.querySelector("#clock")?.textContent?.match(/^1\.[0-7]/));
    assert.equal(await page.locator(".played").count(), 0);
    await page.getByLabel("End of the loop").fill("6");
    await played(page, 0);
  });

  await t.test("the arrows still rate after a handle of the loop is dragged", async () => {
    const start = page.getByLabel("Start of the loop");
    await drag(start, 0.01, { right: 200 });
    await becomes(async () => Number(await start.inputValue()) > 1, true);
    await page.keyboard.press("ArrowRight");
    await becomes(() => shown(page), "51 – –");
  });

  await t.test("a press or a drag rates", async () => {
    await press(track, 0.5);
    await becomes(() => shown(page), "50 – –");
    await drag(track, 0.5, { right: 400 });
    await becomes(() => shown(page), "100 – –");
  });

  await t.test("a finger that lands on a slider scrolls", { skip: !IS_TOUCH && "it needs a finger" }, async () => {
    await narrow(page);
    for (const slider of [track, page.locator("#items .track").nth(1)]) {
      await drag(slider, 0.1, { down: 300, right: 12 });
      await becomes(() => page.evaluate(() => scrollY), 0);
      assert.equal(await shown(page), "100 – –");
    }
  });
});

test("a trial is locked while it is saved, and until the next has come", async (t) => {
  const { folder, server, page, begin } = await serve(t, "mushra");
  await begin();
  const tryToChange = async () => {
    await page.keyboard.press("Shift+ArrowRight");
    await drag(page.locator("#items .track").first(), 0.1, { right: 100 });
    assert.equal(await shown(page), "60 70 80");
  };
  await rateAll(page);
  server.signal("SIGSTOP");
  await page.keyboard.press("n");
  await page.locator("#status").getByText(/Saving|Waiting to be saved/).waitFor();
  await tryToChange();
  server.signal("SIGCONT");
  // On a very busy machine the page may have given up meanwhile.
  const again = page.getByRole("button", { name: "Try again" });
  await again.or(page.getByRole("heading", { name: "Trial 1 of 2" })).waitFor();
  if (await again.isVisible()) await press(again);
  await heading(page, "Trial 1 of 2");

  await rateAll(page);
  renameSync(join(folder, "listening/audio"), join(folder, "away"));
  await page.keyboard.press("n");
  await again.waitFor();
  assert.equal(await status(page), "Saved.");
  await tryToChange();
  renameSync(join(folder, "away"), join(folder, "listening/audio"));
  await press(again);
  await heading(page, "Trial 2 of 2");
  assert.deepEqual(onDisk(folder).answers.map(sorted), ["60 70 80", "60 70 80"]);
});

test("two tabs share a draft, and a second answer is not taken for saved", async (t) => {
  const { folder, context, page, begin } = await serve(t, "mushra");
  await begin();
  const idle = await context.newPage();
  await idle.goto(page.url());
  await heading(idle, "Training");
  await page.bringToFront();
  await rateAll(page);
  await page.getByLabel("Comment").fill("a draft");
  await idle.bringToFront();
  await becomes(() => idle.getByLabel("Comment").inputValue(), "a draft");
  for (const tab of [idle, page]) {
    await tab.bringToFront();
    await tab.reload();
    await heading(tab, "Training");
    assert.deepEqual([await shown(tab), await tab.getByLabel("Comment").inputValue()], ["60 70 80", "a draft"]);
  }
  await page.keyboard.press("n");
  await heading(page, "Trial 1 of 2");

  await idle.bringToFront();
  for (const item of [0, 1, 2]) {
    await idle.keyboard.press(String(item + 1));
    await played(idle, item);
  }
  await idle.keyboard.press("ArrowRight");
  await idle.keyboard.press("n");
  assert.match(await idle.getByRole("alert").innerText(), /another answer already.*this one is not saved/);
  assert.equal(await status(idle), "Not saved.");
  await press(idle.getByRole("button", { name: "Go on", exact: true }));
  await heading(idle, "Trial 1 of 2");
  assert.deepEqual(onDisk(folder).answers.map(sorted), ["60 70 80"]);
});

test("from a link on another site, in a browser that keeps nothing, to the results", async (t) => {
  const { folder, context, open, unmix, server, page } = await serve(t, "mushra");
  const mail = createServer((_, response) => response.setHeader("Content-Type", "text/html").end(`<a href="${server.url}">the test</a>`));
  await once(mail.listen(0, "127.0.0.1"), "listening");
  t.after(() => mail.close().closeAllConnections());
  await context.addInitScript(() => {
    const refuse = () => {
      throw new DOMException("Access is denied.", "SecurityError");
    };
    Object.defineProperty(window, "localStorage", { get: refuse });
  });

  await t.test("the link leads to the test", async () => {
    await page.goto(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (mail.address()).port}/`);
    await press(page.getByRole("link"));
    await heading(page, "Listening test");
  });

  await t.test("it can be taken without storage", async () => {
    await enrol(page, "script");
    await heading(page, "Training");
    await page.getByText("This browser keeps nothing").waitFor();
    await rateAll(page);
    await page.keyboard.press("n");
    await heading(page, "Trial 1 of 2");
  });

  const { conditions } = onDisk(folder);
  await rateAll(page);
  await page.getByLabel("Comment").fill("item 3 buzzes");
  await press(page.getByRole("button", { name: "Save and go on" }));
  await heading(page, "Trial 2 of 2");

  await t.test("the offer to go on under a name ends when the name is changed", async () => {
    await page.goto(server.url);
    await enrol(page, "script");
    await page.getByRole("button", { name: "That was me" }).waitFor();
    await page.getByLabel("Your name").fill("another");
    await page.getByRole("button", { name: "That was me" }).waitFor({ state: "hidden" });
  });

  await t.test("the results say which item a comment means", async () => {
    unmix("listen", "--results");
    const results = await open("listening/results.html");
    const legend = await results.locator(".comment .keys span").allInnerTexts();
    assert.deepEqual(legend, conditions.map((condition, place) => `${place + 1} ${condition}`));
  });
});

test("a tab that is left playing never writes what was entered", async (t) => {
  const { page, begin } = await serve(t, "mushra");
  await begin();
  await page.getByLabel("Comment").fill("typed");
  // Which of two tabs writes last is a race, so this looks at what one of them writes.
  await page.evaluate(() => {
    const { setItem } = Storage.prototype;
    Reflect.set(window, "written", []);
    Storage.prototype.setItem = function (/** @type {string} */ key, /** @type {string} */ text) {
      Reflect.get(window, "written").push(text);
      setItem.call(this, key, text);
    };
  });
  await press(page.getByRole("button", { name: "Play item 1" }));
  await played(page, 0);
  const written = () => page.evaluate(() => /** @type {string[]} */ (Reflect.get(window, "written")));
  await becomes(async () => (await written()).length > 2, true);
  assert.doesNotMatch((await written()).join(), /typed/);
  await page.reload();
  await played(page, 0);
  assert.equal(await page.getByLabel("Comment").inputValue(), "typed");
});

test("a download that stalls after its headers is given up, and can be tried again", async (t) => {
  const { server, page } = await serve(t, "mushra");
  let stalls = true;
  const relay = createServer((asked, answer) => {
    const { url = "", method, headers } = asked;
    const passedOn = request(new URL(url, server.url), { method, headers }, (answered) => {
      answer.writeHead(answered.statusCode ?? 500, answered.headers);
      if (stalls && url.endsWith("/0/1")) answered.once("data", (bytes) => answer.write(bytes.subarray(0, 2000)));
      else answered.pipe(answer);
    });
    asked.pipe(passedOn);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  t.after(() => relay.close().closeAllConnections());
  // The page's timeout is shortened once it has had the headers.
  await page.addInitScript(() => {
    const { fetch, setTimeout } = window;
    let isStalled = false;
    const shortened = (/** @type {() => void} */ task, /** @type {number} */ ms) => setTimeout(task, isStalled ? Math.min(ms, 2000) : ms);
    const watched = (/** @type {string} */ path, /** @type {RequestInit} */ init) => fetch(path, init).finally(() => (isStalled ||= path.endsWith("/0/1")));
    Object.assign(window, { setTimeout: shortened, fetch: watched, recover: () => Object.assign(window, { setTimeout, fetch }) });
  });
  await page.goto(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (relay.address()).port}/`);
  await enrol(page, "script");
  assert.match(await page.getByRole("alert").filter({ visible: true }).innerText(), /cannot be reached/);
  stalls = false;
  await page.evaluate(() => Reflect.get(window, "recover")());
  await press(page.getByRole("button", { name: "Try again" }));
  await heading(page, "Training");
});
