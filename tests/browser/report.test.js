// The report, opened from disk.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";

import { drag, press } from "./browsers.js";
import { SAMPLES, assertAdapts, becomes, narrow, setUp } from "./harness.js";
import { RATE, plus, save, talker } from "./sounds.js";

/** @import { Page } from "playwright-core" */

/** In seconds: long enough to have tiles, and not to end while a test waits. */
const LENGTH = 512;

/**
 * Each lane's audio element that has a file: the mixture, the sources and the residual.
 * @param {Page} page
 */
function lanes(page) {
  return page.$$eval("audio", (elements) =>
    elements.filter((audio) => !audio.error).map((audio) => ({ time: audio.currentTime, paused: audio.paused, heard: audio.volume > 1e-6 })),
  );
}

/**
 * Waits until every lane is past `seconds`, and all have been within 20 ms of each other for half a second.
 * @param {Page} page
 * @param {number} seconds
 */
async function playsInStepPast(page, seconds) {
  const watch = async (/** @type {number} */ past) => {
    const elements = [...document.querySelectorAll("audio")].filter((audio) => !audio.error);
    if (elements.some((audio) => audio.paused || audio.currentTime <= past)) return false;
    // A reading may be stale but is never ahead, so each lane's most advanced one counts.
    const leads = elements.map(() => -Infinity);
    for (let reading = 0; reading < 100; reading++) {
      elements.forEach((audio, lane) => (leads[lane] = Math.max(leads[lane], audio.currentTime - performance.now() / 1000)));
      await new Promise((go) => setTimeout(go, 5));
    }
    return Math.max(...leads) - Math.min(...leads) < 0.02;
  };
  await becomes(() => page.evaluate(watch, seconds), true);
}

/**
 * Waits until every lane is at a time.
 * @param {Page} page
 * @param {number} seconds
 * @param {number} within
 */
function isAt(page, seconds, within) {
  return becomes(async () => (await lanes(page)).map(({ time }) => time).filter((time) => Math.abs(time - seconds) > within), []);
}

/**
 * Where the view starts and how long it is, in seconds.
 * @param {Page} page
 */
const view = (page) => page.$eval("#player", ({ style }) => ["--start", "--span"].map((name) => Number(style.getPropertyValue(name))));

test("a report leads with plain words, and its charts tell a clean room from a noisy one", async (t) => {
  const { open, unmix } = await setUp(t);
  const report = (/** @type {string} */ scene, /** @type {string} */ sources) => {
    unmix("separate", join(SAMPLES, `${scene}.flac`), "-n", sources, "--report", "-o", scene);
    return open(`${scene}/report.html`);
  };
  const floorAt = (/** @type {Page} */ page) =>
    page.$eval("#noise", (chart) => {
      const marks = [...chart.querySelectorAll(".level span")].map((mark) => parseFloat(mark.textContent.replace("−", "-")));
      const { y } = /** @type {SVGPolylineElement} */ (chart.querySelector("polyline.floor")).points[12];
      return marks[0] + ((marks[marks.length - 1] - marks[0]) * y) / 100;
    });

  const hall = await report("noisy-live-room", "2");
  await press(hall.getByText("If a track sounds wrong"));
  await hall.getByText("--dereverb").waitFor();
  assert.match(await hall.locator("#findings").innerText(), /Noisy\s+The background noise is 1[4-7] dB under[^]*Reverberant/);
  const hallFloor = await floorAt(hall);

  const page = await report("podcast", "3");
  assert.match(await page.locator("#findings").innerText(), /source-3\s+\d\.\d s\s+\d\d%[^]*Little noise\s+The background noise is 4[4-7] dB/);
  for (const opened of [hall, page]) {
    await opened.reload();
    assert.doesNotMatch(await opened.locator("main").innerText(), /dBFS|eigenvalue|subspace|filters|window|speaks|--\w/i);
  }
  assert.match(await hall.getByRole("group", { name: "mixture" }).innerText(), /the recording, before separating/);
  assert.match(await hall.getByRole("group", { name: "residual" }).innerText(), /what went to no track/);
  for (const part of ["If a track sounds wrong", "Details for specialists"]) await press(page.getByText(part));
  assert.match(await page.locator("#decisions").innerText(), /taken as close ones/);
  assert.ok(hallFloor - (await floorAt(page)) > 30);
  assert.match(await page.locator("#subspace").innerText(), /−40 dB[^]*1 kHz[^]*No noise subspace shows/);
  assert.equal(await page.locator("polyline.eigenvalue").count(), 3);
  assert.match(await page.locator("#colour-key").innerText(), /picture shows a sound over time[^]*quiet\s+loud/);
  assert.match(await page.locator("#details").innerText(), /dBFS: decibels against[^]*from −\d+ to −\d+ dBFS/);
  assert.ok((await page.$$eval("img", (images) => images.map((image) => image.naturalWidth))).every((width) => width > 500));
  assert.match(await page.locator("dl").innerText(), /Method\s+full/);
  assert.equal(await page.getByRole("link").count(), 0, "there is no index to lead back to");
  await assertAdapts(page);
  await narrow(page);
  assert.ok((await page.getByLabel("Position").evaluate((bar) => bar.clientWidth)) > 250);
});

test("the report of a cleaned file has a lane for each channel, with the turns of the result", async (t) => {
  const { folder, open, unmix } = await setUp(t);
  unmix("debleed", join(SAMPLES, "podcast.flac"), "--report", "-o", "out");
  const page = await open("out/report.html");
  const labels = readFileSync(join(folder, "out/turns.txt"), "utf8").split("\n").map((line) => line.split("\t"));
  for (const name of ["podcast:1", "podcast:2", "podcast:3"]) {
    const starts = labels.filter((label) => label[2] === name).map(([start]) => start);
    assert.ok(starts.length > 0);
    assert.equal(await page.getByRole("group", { name }).getAttribute("data-turns"), starts.join(" "));
  }
  await press(page.getByText("If a track sounds wrong"));
  await page.getByText("--together").waitFor();
  await press(page.getByRole("button", { name: "Play" }));
  await becomes(async () => (await lanes(page)).map(({ time }) => time > 0), Array(9).fill(true));
  await assertAdapts(page);
});

/**
 * Two microphones whose owners take turns of 6 s.
 * @param {number} seconds
 * @param {number} bleed the gain of each in the other's
 */
function conversation(seconds, bleed) {
  const turns = (/** @type {number} */ first) =>
    Array.from({ length: seconds / 16 }, (_, turn) => /** @type {[number, number]} */ ([16 * turn + first, 16 * turn + first + 6]));
  const [one, other] = [talker(1, seconds, turns(1)), talker(2, seconds, turns(9))];
  const noise = (/** @type {number} */ seed) => talker(seed, seconds, [[0, seconds]]);
  return [plus(plus(one, other, bleed), noise(3), 0.003), plus(plus(other, one, bleed), noise(4), 0.003)];
}

/**
 * The files that can be heard.
 * @param {Page} page
 */
const heardFiles = (page) => page.$$eval("audio", (all) => all.filter((audio) => audio.volume > 1e-6).map((audio) => audio.dataset.file).join(" "));

for (const options of [[], ["--removed"]]) {
  test(`each microphone can be heard before, after and removed while it plays, and timecode is not ${options}`, async (t) => {
    const { folder, open, unmix } = await setUp(t);
    const [anna, ben] = conversation(96, 0.15);
    const clock = talker(5, 96, [[0, 96]]).map((_, sample, noise) => 0.5 * Math.sign(noise[sample - (sample % (RATE / 2000))]));
    for (const [name, sound] of Object.entries({ anna, ben, clock })) save(join(folder, `${name}.wav`), sound);
    unmix("debleed", "anna.wav", "ben.wav", "clock.wav", "--in-step", "--report", "-o", "out", ...options);
    const page = await open("out/report.html");
    const findings = await page.locator("#findings").innerText();
    assert.match(findings, /anna\s+bleed down \d\d dB\s+ben\s+bleed down \d\d dB/);
    assert.doesNotMatch(findings, /clock/);
    assert.match(await page.getByRole("group", { name: "clock" }).innerText(), /timecode, not cleaned/);
    assert.equal(await page.getByRole("link", { name: "removed/ben.wav" }).count(), options.length);

    await press(page.getByRole("button", { name: "Play" }));
    await becomes(async () => (await lanes(page)).every(({ time }) => time > 0.5), true);
    assert.equal(await heardFiles(page), "anna.wav ben.wav");
    await press(page.getByRole("button", { name: "Before" }));
    await becomes(() => heardFiles(page), "report/before-1.wav report/before-2.wav");
    await page.keyboard.press("2");
    await page.keyboard.press("r");
    assert.equal(await heardFiles(page), options.length ? "removed/ben.wav" : "report/removed-2.wav");
    assert.match(String(await page.getByRole("group", { name: "ben" }).locator("img:visible").first().getAttribute("src")), /^report\/removed-2\./);
    await page.keyboard.press("a");
    assert.equal(await heardFiles(page), "ben.wav");
    assert.deepEqual((await lanes(page)).map(({ paused, time }) => !paused && time > 0.5), Array(7).fill(true));
  });
}

test("from a server that hands out only whole files, it still seeks and pauses in place", async (t) => {
  const { folder, context, unmix } = await setUp(t);
  save(join(folder, "take.wav"), ...conversation(160, 0.6));
  unmix("separate", "take.wav", "-n", "2", "--ref-mic", "1", "--method", "ica", "--report", "-o", "out");
  let release = () => {};
  const released = new Promise((go) => (release = () => go(undefined)));
  const server = createServer(async ({ url = "" }, response) => {
    const file = readFileSync(join(folder, "out", url));
    response.writeHead(200, { "Content-Length": file.length, "Content-Type": url.endsWith(".html") ? "text/html" : "application/octet-stream" });
    response.write(file.subarray(0, 2000));
    if (url.endsWith("mixture.wav")) await released;
    response.end(file.subarray(2000));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const page = await context.newPage();
  await page.goto(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}/report.html`);
  await page.getByText("has to be downloaded before it can play: 3 of 4").waitFor();
  release();
  await page.locator("#loading").waitFor({ state: "hidden" });

  await page.getByLabel("Position").fill("20");
  await press(page.getByRole("button", { name: "Play" }));
  await playsInStepPast(page, 20.5);
  await press(page.getByRole("button", { name: "Pause" }));
  await becomes(async () => (await lanes(page)).map(({ paused, time }) => paused && time > 20), Array(4).fill(true));
});

test("the player of a long recording", async (t) => {
  const { folder, open, unmix } = await setUp(t);
  save(join(folder, "long.wav"), ...conversation(LENGTH, 0.6));
  unmix("separate", "long.wav", "-n", "2", "--ref-mic", "1", "--method", "ica", "--report", "-o", "out");
  /** @type {string[]} */
  const files = JSON.parse(readFileSync(join(folder, "out/unmix.json"), "utf8")).tracks.map((/** @type {{file: string}} */ { file }) => file);
  const page = await open("out/report.html");
  const source = (/** @type {number} */ index) => page.locator(".lane.source").nth(index);
  const timeline = page.locator(".lane .timeline").first();
  const pause = async () => {
    await press(page.getByRole("button", { name: "Pause" }));
    await becomes(async () => (await lanes(page)).every(({ paused }) => paused), true);
  };

  await t.test("plays the lanes in step, and brings back one that has strayed", async () => {
    await press(page.getByRole("button", { name: "Play" }));
    await playsInStepPast(page, 1);
    await source(1).locator("audio").evaluate((/** @type {HTMLAudioElement} */ audio) => (audio.currentTime += 0.13));
    await playsInStepPast(page, 1);
    await page.keyboard.press("Space");
    await page.getByRole("button", { name: "Play" }).waitFor();
    assert.ok((await lanes(page)).every(({ paused }) => paused));
  });

  await t.test("solos and mutes by pointer and by keyboard", async () => {
    const heard = async () => (await lanes(page)).map((lane) => Number(lane.heard)).join("");
    assert.equal(await heard(), "0110");
    await press(source(1).getByText("Solo"));
    await becomes(heard, "0010");
    for (const [key, expected] of [["0", "1000"], ["1", "0100"], ["1", "0110"], ["Shift+Digit2", "0100"]]) {
      await page.keyboard.press(key);
      assert.equal(await heard(), expected, key);
    }
    await press(page.getByRole("group", { name: "residual" }).getByText("Mute"));
    await becomes(heard, "0101");
  });

  await t.test("seeks by the ruler, a picture or an arrow key, also when zoomed", async () => {
    await press(page.locator("#ruler"), 0.25);
    await isAt(page, LENGTH / 4, 2);
    await page.getByLabel("Position").fill("256");
    await page.keyboard.press("+");
    await press(timeline, 0.75);
    await isAt(page, 320, 1);
    await page.getByLabel("Position").fill("300");
    await page.keyboard.press("ArrowLeft");
    await isAt(page, 295, 0.01);
  });

  await t.test("zooms in to 2 s, with a column for every 16 ms", async () => {
    for (let step = 0; step < 8; step++) await page.keyboard.press("+");
    assert.deepEqual(await view(page), [294, 2]);
    const pixelsPerColumn = () =>
      timeline.locator("img:visible").evaluateAll((/** @type {HTMLImageElement[]} */ images) =>
        images.map((image) => Math.round((125 * image.clientWidth) / image.naturalWidth / (image.parentElement?.clientWidth ?? 0))),
      );
    await becomes(pixelsPerColumn, [1]);
  });

  await t.test("pans by a drag, a key or the scroll bar, and leaves the sound where it is", async () => {
    const start = async () => Math.round(10 * (await view(page))[0]) / 10;
    await drag(timeline, 0.8, { right: -(await timeline.evaluate((strip) => strip.clientWidth)) / 2 });
    await becomes(start, 295);
    await page.keyboard.press("Shift+ArrowRight");
    await becomes(start, 295.5);
    await page.getByLabel("Start of the view").fill("40");
    await becomes(start, 40);
    await isAt(page, 295, 0.01);
  });

  await t.test("jumps to a talker's next and previous turn", async () => {
    // Either talker may be on the first track.
    const first = Number((await source(0).getAttribute("data-turns"))?.split(" ")[0]) < 5 ? 0 : 1;
    await press(source(first).getByRole("button", { name: "Next turn" }));
    await isAt(page, 305, 0.3);
    assert.ok(Math.abs((await view(page))[0] - 305) < 2);
    await press(source(1 - first).getByRole("button", { name: "Previous turn" }));
    await isAt(page, 297, 0.3);
    await page.keyboard.press(String(2 - first));
    await page.keyboard.press("n");
    await isAt(page, 313, 0.3);
  });

  await t.test("plays again from the start after the end", async () => {
    await page.getByLabel("Position").fill(String(LENGTH - 0.5));
    await press(page.getByRole("button", { name: "Play" }));
    await isAt(page, 0, 0.01);
    await press(page.getByRole("button", { name: "Play" }));
    await playsInStepPast(page, 0.5);
    await pause();
  });

  await t.test("names the files that are missing, and plays and pauses the rest", async () => {
    for (const file of ["report/mixture.wav", files[1]]) rmSync(join(folder, "out", file));
    await page.reload();
    await page.getByRole("alert").getByText(`report/mixture.wav, ${files[1]} cannot be played`).waitFor();
    await press(page.getByRole("button", { name: "Play" }));
    await playsInStepPast(page, 0.5);
    await pause();
  });
});
