// One trial on the page: its items, their ratings, and the keyboard.

import { find } from "./dom.js";
import { Player } from "./player.js";
import { followPointer } from "./slider.js";
import { Sounding } from "./sounding.js";
import { keep, recall } from "./storage.js";
import { connectTransport, drawTransport, setText } from "./transport.js";

/**
 * @typedef {{index: number, kind: "mushra" | "preference", training: boolean, items: number}} Step
 * @typedef {{step: number, ratings: number[], seconds_played: number[], comment: string}} Answer
 * @typedef {{ratings: (number | null)[], comment: string}} Draft
 */

/** In milliseconds: how often what has been heard is stored while a sound plays. */
const DRAFT_INTERVAL = 500;
/** In pixels: half a slider's thumb. */
const THUMB_RADIUS = 10;
const UNRATED_PLACE = 50;
/** The value of the choice "No preference". */
const NEITHER = -1;

const section = find("#trial", HTMLElement);
const shortestPlay = Number(section.dataset.shortestPlay);
const openButton = find("#open", HTMLButtonElement);
const comment = find("#comment", HTMLTextAreaElement);
const next = find("#next", HTMLButtonElement);
const controls = find("#controls", HTMLElement);
const status = find("#status", HTMLElement);
const choices = [...find("#choice", HTMLElement).querySelectorAll("input")];

/**
 * The seconds heard have a key of their own. A tab that plays stores them twice a second, and would otherwise
 * overwrite what somebody types in another tab with its own older copy.
 * @param {string} draftKey
 */
const heardKey = (draftKey) => `${draftKey}/heard`;

/** @param {string} draftKey */
export function forgetDraft(draftKey) {
  for (const key of [draftKey, heardKey(draftKey)]) keep(key, null);
}

/** The player's sound 0 is the open one, so item `i` is its sound `i + 1`. */
export class Trial {
  #step;
  #player;
  #draftKey;
  /** @type {(number | null)[]} */
  #ratings;
  #items;
  /** @type {string | undefined} What has become of the answer, once it is given and can no longer be changed. */
  #saveStatus;
  #listeners = new AbortController();

  /**
   * @param {Step} step
   * @param {AudioContext} context
   * @param {AudioBuffer[]} sounds
   * @param {string} draftKey where in the browser's storage the unfinished answer is kept
   * @param {(answer: Answer) => void} submit
   */
  constructor(step, context, sounds, draftKey, submit) {
    this.#step = step;
    this.#draftKey = draftKey;
    this.#ratings = Array(step.items).fill(null);
    // In A/B the open sound is the whole recording, so only the items tell where the source is.
    const sounding = new Sounding(step.kind === "mushra" ? [sounds[0]] : sounds.slice(1));
    this.#player = new Player(context, sounds, sounding, this.#storedHeard() ?? sounds.map(() => 0));
    this.#items = this.#ratings.map((_, index) => this.#makeItem(index));

    Object.assign(section.dataset, { kind: step.kind, training: step.training });
    find("#items", HTMLElement).replaceChildren(...this.#items.map(({ row }) => row));
    comment.value = "";
    controls.inert = false;
    status.classList.remove("refused");
    next.textContent = step.training ? "Start the trials" : "Save and go on";
    this.#takeUpDraft();

    const { signal } = this.#listeners;
    connectTransport(this.#player, sounds[0], sounding.first, signal);
    openButton.addEventListener("click", () => this.#player.select(0), { signal });
    comment.addEventListener("input", () => this.#amendDraft({ comment: comment.value }), { signal });
    for (const choice of choices) choice.addEventListener("input", () => this.#choose(Number(choice.value)), { signal });
    next.addEventListener("click", () => this.#finish(submit), { signal });
    document.addEventListener("keydown", (event) => this.#onKey(event), { signal });
    window.addEventListener("storage", ({ key }) => key === draftKey && !this.#saveStatus && this.#takeUpDraft(), { signal });
    const storeHeard = () => this.#saveStatus || this.#storeHeard();
    window.addEventListener("pagehide", storeHeard, { signal });
    const timer = setInterval(() => this.#player.playing && storeHeard(), DRAFT_INTERVAL);
    signal.addEventListener("abort", () => clearInterval(timer));
    this.#animate();
  }

  /**
   * Says what has become of the answer. From then on it cannot be changed, so what is saved is what is shown.
   * @param {string} saveStatus
   */
  lock(saveStatus) {
    this.#saveStatus = saveStatus;
    this.#player.pause();
    // An inert slider keeps the focus until the next frame, and an arrow key would still move it.
    const focused = document.activeElement;
    if (focused instanceof HTMLElement && controls.contains(focused)) focused.blur();
    controls.inert = true;
    status.classList.remove("refused");
    this.#draw();
  }

  /** Takes the trial off the page. */
  close() {
    this.#player.pause();
    this.#listeners.abort();
  }

  /** @param {number} index */
  #label(index) {
    return this.#step.kind === "mushra" ? String(index + 1) : "AB"[index];
  }

  /** @param {number} index */
  #makeItem(index) {
    const row = document.importNode(find(".item", HTMLElement, find("#item", HTMLTemplateElement).content), true);
    const button = find("button", HTMLButtonElement, row);
    const slider = find("input", HTMLInputElement, row);
    button.textContent = this.#label(index);
    button.ariaLabel = `Play item ${this.#label(index)}`;
    slider.ariaLabel = `Rating of item ${this.#label(index)}`;
    button.addEventListener("click", () => this.#player.select(index + 1));
    slider.addEventListener("input", () => this.#rate(index, slider.valueAsNumber));
    const set = (/** @type {number} */ share) => {
      this.#rate(index, 100 * share);
      slider.focus({ preventScroll: true });
    };
    const remember = () => this.#setRating.bind(this, index, this.#ratings[index]);
    followPointer(find(".track", HTMLElement, row), THUMB_RADIUS, { set, remember }, this.#listeners.signal);
    return { row, button, slider, output: find("output", HTMLOutputElement, row) };
  }

  /**
   * Rating an item switches to it, so that nobody rates one while hearing another.
   * @param {number} index
   * @param {number} rating
   */
  #rate(index, rating) {
    if (this.#player.selected !== index + 1) this.#player.select(index + 1);
    this.#player.unblock();
    this.#setRating(index, rating);
  }

  /**
   * @param {number} index
   * @param {number | null} rating
   */
  #setRating(index, rating) {
    const { slider } = this.#items[index];
    slider.valueAsNumber = rating ?? UNRATED_PLACE;
    this.#ratings[index] = rating === null ? null : slider.valueAsNumber;
    this.#amendDraft({ ratings: this.#ratings });
  }

  /** @param {number} preferred an item, or `NEITHER` */
  #choose(preferred) {
    this.#ratings = this.#ratings.map((_, index) => Number(index === preferred));
    this.#amendDraft({ ratings: this.#ratings });
    this.#draw();
  }

  /** @returns {Partial<Draft>} */
  #draft() {
    return JSON.parse(recall(this.#draftKey) ?? "{}");
  }

  /**
   * Another tab may have the same trial open, so only what has changed here is written.
   * @param {Partial<Draft>} change
   */
  #amendDraft(change) {
    keep(this.#draftKey, JSON.stringify({ ...this.#draft(), ...change }));
  }

  /** @returns {number[] | null} */
  #storedHeard() {
    return JSON.parse(recall(heardKey(this.#draftKey)) ?? "null");
  }

  #storeHeard() {
    const stored = this.#storedHeard();
    const secondsHeard = this.#player.secondsHeard.map((seconds, sound) => Math.max(seconds, stored?.[sound] ?? 0));
    if (secondsHeard.some((seconds, sound) => seconds > (stored?.[sound] ?? 0))) keep(heardKey(this.#draftKey), JSON.stringify(secondsHeard));
  }

  /** Shows what was entered before a reload, or in another tab. */
  #takeUpDraft() {
    const draft = this.#draft();
    this.#ratings = draft.ratings ?? this.#ratings;
    this.#items.forEach(({ slider }, index) => (slider.valueAsNumber = this.#ratings[index] ?? UNRATED_PLACE));
    comment.value = draft.comment ?? comment.value;
  }

  /** What is still to do, as a sentence; empty once the trial may be passed. */
  #missing() {
    const heard = this.#player.secondsHeard;
    /** @param {(index: number) => boolean} test */
    const labels = (test) => [...this.#ratings.keys()].filter(test).map((index) => this.#label(index)).join(", ");
    const unplayed = labels((index) => heard[index + 1] < shortestPlay);
    const unrated = labels((index) => this.#ratings[index] === null);
    const toRate = this.#step.kind === "mushra" ? `Still to rate: ${unrated}.` : "Make your choice.";
    return [unplayed && `Still to play: ${unplayed}.`, unrated && toRate].join(" ").trim();
  }

  /** @param {(answer: Answer) => void} submit */
  #finish(submit) {
    if (this.#saveStatus) return;
    if (this.#missing()) return status.classList.add("refused");
    this.#storeHeard();
    submit({
      step: this.#step.index,
      ratings: this.#ratings.map(Number),
      seconds_played: this.#player.secondsHeard.slice(1),
      comment: comment.value.toWellFormed(),
    });
  }

  #animate() {
    if (this.#listeners.signal.aborted) return;
    this.#draw();
    requestAnimationFrame(() => this.#animate());
  }

  #draw() {
    const { selected, audible, secondsHeard } = this.#player;
    drawTransport(this.#player);
    openButton.ariaPressed = String(audible && selected === 0);
    this.#items.forEach(({ row, button, output }, index) => {
      button.ariaPressed = String(selected === index + 1);
      row.classList.toggle("played", secondsHeard[index + 1] >= shortestPlay);
      row.classList.toggle("rated", this.#ratings[index] !== null);
      setText(output, String(this.#ratings[index] ?? "–"));
    });
    for (const choice of choices) choice.checked = this.#ratings[0] !== null && Number(choice.value) === this.#ratings.indexOf(1);
    const obstacle = this.#saveStatus ?? this.#missing();
    setText(status, obstacle);
    next.ariaDisabled = String(obstacle !== "");
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (this.#saveStatus || event.ctrlKey || event.metaKey || event.altKey || event.target === comment) return;
    const action = this.#commonAction(event) ?? this.#arrowAction(event);
    if (!action) return;
    event.preventDefault();
    if (!event.repeat || event.key.startsWith("Arrow")) action();
  }

  /** @param {KeyboardEvent} event */
  #commonAction({ key, target }) {
    const item = this.#items.findIndex((_, index) => [this.#label(index), String(index + 1)].includes(key.toUpperCase()));
    if (item >= 0) return () => this.#goTo(item);
    /** @type {Record<string, string | undefined>} */
    const buttons = { r: "#open", 0: "#open", l: "#loop", n: "#next", " ": "#play" };
    const button = buttons[key.toLowerCase()];
    const hasOwnSpace = target instanceof HTMLButtonElement || choices.some((choice) => choice === target);
    if (!button || (key === " " && hasOwnSpace)) return undefined;
    return () => find(button, HTMLButtonElement).click();
  }

  /** @param {KeyboardEvent} event */
  #arrowAction({ key, shiftKey, target }) {
    if (target instanceof HTMLInputElement && target.closest(".transport")) return undefined;
    if (!key.startsWith("Arrow")) return undefined;
    const isSideways = key === "ArrowLeft" || key === "ArrowRight";
    const sign = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
    if (this.#step.kind === "preference") return () => this.#choose(isSideways ? Number(sign > 0) : NEITHER);

    const focused = this.#items.findIndex(({ slider }) => slider === target);
    const item = focused >= 0 ? focused : this.#player.selected - 1;
    if (!isSideways) return () => this.#goTo(Math.max(0, Math.min(this.#items.length - 1, item + sign)));
    if (item < 0) return undefined;
    return () => this.#rate(item, this.#items[item].slider.valueAsNumber + sign * (shiftKey ? 10 : 1));
  }

  /** @param {number} index */
  #goTo(index) {
    this.#player.select(index + 1);
    if (this.#step.kind === "mushra") this.#items[index].slider.focus();
  }
}
