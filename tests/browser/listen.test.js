// Whole listening tests, taken by a script with made-up ratings.

import assert from "node:assert/strict";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { IS_TOUCH, press } from "./browsers.js";
import { SAMPLES, assertAdapts, becomes, setUp } from "./harness.js";
import { heading, onDisk, played } from "./trials.js";

/** @import { Page } from "playwright-core" */

/** With a trial for each source. `ica` cannot do the last. */
const SCENES = ["podcast", "two-talkers", "three-on-two"].map((scene) => join(SAMPLES, `${scene}.flac`));
const TRIALS = 8;
const NAME = "<b>=Zoë</b>";
/** @type {Record<string, number>} What the script gives each condition. */
const RATINGS = { "hidden reference": 100, full: 80, ica: 60, "anchor 3.5 kHz": 40, mixture: 20 };

/** Runs in the page: copies all that goes to the loudspeakers into an analyser. */
function tapOutput() {
  const connect = AudioNode.prototype.connect;
  /**
   * @this {AudioNode}
   * @param {AudioNode} to
   */
  function connectAndTap(to) {
    if (to instanceof AudioDestinationNode) {
      if (!Reflect.has(window, "tap")) Reflect.set(window, "tap", new AnalyserNode(this.context, { fftSize: 32768 }));
      Reflect.apply(connect, this, [Reflect.get(window, "tap")]);
    }
    return Reflect.apply(connect, this, [to]);
  }
  Reflect.set(AudioNode.prototype, "connect", connectAndTap);
}

/**
 * Runs in the page: clicks `button`, lets the sound run on, and finds the start and the end of
 * the last 0.7 s of output in the stimuli `before` and `after`. Gives how many samples the end is
 * out of step with the start, and where it is in seconds; or nothing if other sound came out.
 * @param {{button: string, before: string, after: string}} switching
 */
async function outputAcross({ button, before, after }) {
  /** @type {AnalyserNode} */
  const tap = Reflect.get(window, "tap");
  const { context } = tap;
  const decode = async (/** @type {string} */ url) =>
    (await context.decodeAudioData(await (await fetch(url)).arrayBuffer())).getChannelData(0);
  const [first, second] = [await decode(before), await decode(after)];
  const runOn = async (/** @type {number} */ seconds) => {
    for (const end = context.currentTime + seconds; context.currentTime < end; ) await new Promise((go) => setTimeout(go, 5));
  };
  await runOn(0.8);
  /** @type {HTMLElement} */ (document.querySelector(button)).click();
  await runOn(0.15);
  const output = new Float32Array(tap.fftSize);
  tap.getFloatTimeDomainData(output);

  const piece = 256;
  const locate = (/** @type {Float32Array} */ sound, /** @type {number} */ from) => {
    const heard = output.subarray(from, from + piece);
    return sound.findIndex((_, at) => heard.every((sample, t) => Math.abs(sample - sound[at + t]) < 1e-5));
  };
  const [start, end] = [locate(first, 0), locate(second, output.length - piece)];
  if (start < 0 || end < 0 || Math.max(...output) < 0.01) return undefined;
  return { slip: end - start - (output.length - piece), seconds: end / context.sampleRate };
}

/**
 * Plays and rates each item, by keyboard alone.
 * @param {Page} page
 * @param {string[]} conditions
 */
async function rateAll(page, conditions) {
  for (const [item, condition] of conditions.entries()) {
    await page.keyboard.press(String(item + 1));
    await page.keyboard.press("Home");
    for (let rating = 0; rating < RATINGS[condition]; rating += 10) await page.keyboard.press("Shift+ArrowRight");
    await played(page, item);
  }
}

test("a MUSHRA test on three of the samples survives a reload, a killed server and a closed tab", { skip: IS_TOUCH && "it is taken by keyboard" }, async (t) => {
  const { folder, context, unmix, listen } = await setUp(t);
  let server = await listen(...SCENES, "--port", "0");
  await context.addInitScript(tapOutput);
  let page = await context.newPage();
  await page.goto(server.url);
  await page.getByLabel("Your name").fill(NAME);
  await assertAdapts(page);
  await page.keyboard.press("Enter");
  await heading(page, "Training");
  assert.equal(await page.locator("#listener").innerText(), NAME);
  await assertAdapts(page);

  await t.test("a trial cannot be passed before each item is played and rated", async () => {
    await page.keyboard.press("n");
    await becomes(() => page.locator("#status").innerText(), "Still to play: 1, 2, 3, 4, 5. Still to rate: 1, 2, 3, 4, 5.");
    for (let item = 0; item < 5; item++) {
      await page.getByRole("button", { name: `Play item ${item + 1}` }).click();
      await played(page, item);
    }
    await page.keyboard.press("n");
    await becomes(() => page.locator("#status").innerText(), "Still to rate: 1, 2, 3, 4, 5.");
    assert.deepEqual(onDisk(folder).answers, []);
  });

  await t.test("the chosen item really sounds, from the very sample where the last left off", async () => {
    const { conditions, url } = onDisk(folder);
    const [mixture, ica] = [conditions.indexOf("mixture") + 1, conditions.indexOf("ica") + 1];
    const button = `#items .item:nth-child(${ica}) button`;
    // On a busy machine the switch may have left the analyser before it is read. That gives no result, not a wrong one.
    /** @type {Awaited<ReturnType<typeof outputAcross>>} */
    let heard;
    await becomes(async () => {
      await page.keyboard.press(String(mixture));
      await page.getByLabel("Position").fill("6.5");
      heard = await page.evaluate(outputAcross, { button, before: url(mixture), after: url(ica) });
      return heard !== undefined;
    }, true);
    assert.equal(heard?.slip, 0);
  });

  await t.test("a part loops, and plays only once when looping is off", async () => {
    const { conditions, url } = onDisk(folder);
    const mixture = conditions.indexOf("mixture") + 1;
    await page.keyboard.press(String(mixture));
    await page.getByLabel("Start of the loop").fill("7");
    await page.getByLabel("End of the loop").fill("8");
    const clockShows = (/** @type {string[]} */ times) =>
      times.includes(document.querySelector("#clock")?.textContent?.split(" ")[0] ?? "");
    await page.waitForFunction(clockShows, ["7.7", "7.8", "7.9"]);
    await page.waitForFunction(clockShows, ["7.0", "7.1", "7.2", "7.3"]);
    // A piece that falls on the loop's faded ends is not found, so there are more tries.
    const sound = { button: "#clock", before: url(mixture), after: url(mixture) };
    /** @type {Awaited<ReturnType<typeof outputAcross>>} */
    let heard;
    await becomes(async () => (heard = await page.evaluate(outputAcross, sound)) !== undefined, true);
    assert.ok(heard && heard.seconds >= 7 && heard.seconds <= 8);
    await page.keyboard.press("l");
    await page.getByRole("button", { name: "Play", exact: true }).waitFor();
    await page.keyboard.press("l");
  });

  await rateAll(page, onDisk(folder).conditions);
  await page.keyboard.press("n");
  for (let trial = 1; trial <= TRIALS; trial++) {
    await heading(page, `Trial ${trial} of ${TRIALS}`);
    assert.equal(onDisk(folder).answers.length, trial, "an answer is on disk before the page moves on");
    const { conditions } = onDisk(folder);
    await rateAll(page, conditions);
    assert.doesNotMatch((await page.locator("body").ariaSnapshot()) + page.url(), /\b(ica|full|anchor|mixture|hidden)\b/);

    if (trial === 3) {
      await page.getByLabel("Comment").fill("<i>typed 1 r n</i>");
      await page.reload();
      await heading(page, `Trial 3 of ${TRIALS}`);
      await becomes(async () => (await page.locator("output").allInnerTexts()).map(Number), conditions.map((name) => RATINGS[name]));
    } else if (trial === 5) {
      await server.kill();
      await page.keyboard.press("n");
      assert.match(await page.getByRole("alert").innerText(), /cannot be reached/);
      server = await listen(...SCENES, "--port", server.port);
      await page.getByRole("button", { name: "Try again" }).click();
      continue;
    } else if (trial === 6) {
      await page.keyboard.press("n");
      await heading(page, `Trial 7 of ${TRIALS}`);
      const closed = page;
      page = await context.newPage();
      await closed.close();
      await page.goto(server.url);
      await page.getByRole("button", { name: "Go on" }).click();
      continue;
    }
    await page.getByRole("button", { name: "Save and go on" }).click();
  }
  await heading(page, `Thank you, ${NAME}`);

  const { name, answers } = onDisk(folder);
  assert.deepEqual([name, answers.length, answers[3].comment], [NAME, TRIALS + 1, "<i>typed 1 r n</i>"]);
  const sources = new Set();
  for (const { recording, source, ratings } of answers.slice(1)) {
    const expected = Object.entries(RATINGS).filter(([condition]) => condition !== "ica" || recording !== "three-on-two.flac");
    assert.deepEqual(ratings, Object.fromEntries(expected));
    sources.add(`${recording} ${source}`);
  }
  assert.equal(sources.size, TRIALS);

  assert.match(unmix("listen", "--results"), /full +80\.0 +80\.0 to 80\.0 +8\nica +60\.0 +60\.0 to 60\.0 +5\n/);
  await page.goto(pathToFileURL(join(folder, "listening/results.html")).href);
  assert.equal(await page.locator(".mean").count(), 10);
  assert.ok((await page.locator(".comment").innerText()).includes(NAME));
  await assertAdapts(page);
});

test("a recording without references gets an A/B test, which another browser can resume", async (t) => {
  const { folder, context, listen } = await setUp(t);
  copyFileSync(join(SAMPLES, "two-talkers.flac"), join(folder, "take.flac"));
  const server = await listen("take.flac", "--port", "0");
  const page = await context.newPage();
  const enrol = async () => {
    await page.goto(server.url);
    await page.getByLabel("Your name").fill("script");
    await press(page.getByRole("button", { name: "Begin" }));
  };
  await enrol();
  for (const title of ["Training", "Trial 1 of 2", "Trial 2 of 2"]) {
    await heading(page, title);
    if (title === "Trial 2 of 2") {
      await page.evaluate(() => localStorage.clear());
      await enrol();
      await press(page.getByRole("button", { name: "That was me" }));
      await heading(page, title);
      await assertAdapts(page);
    }
    await page.keyboard.press(onDisk(folder).conditions[0] === "full" ? "ArrowLeft" : "ArrowRight");
    await page.keyboard.press("n");
    await page.getByText("Still to play: A, B.").waitFor();
    for (const [item, key] of ["a", "b"].entries()) {
      await page.keyboard.press(key);
      await played(page, item);
    }
    await page.keyboard.press("n");
  }
  await heading(page, "Thank you, script");
  assert.deepEqual(await server.kill("SIGINT"), [0, null]);
  assert.match(readFileSync(join(folder, "listening/results.csv"), "utf8"), /"full over ica",2,100\.00/);
});
