// The way through a test: the welcome, each trial, the thanks. The server knows where a listener
// is; the address keeps who they are through a reload, and the browser's storage through a closed tab.

import { find, releaseAfterPointer } from "./dom.js";
import { keep, recall } from "./storage.js";
import { ignoreRepeatedPress } from "./taps.js";
import { Trial, forgetDraft } from "./trial.js";

/**
 * @import { Answer, Step } from "./trial.js"
 * @typedef {{id: string, name: string, done: number, trials: number, step: Step | null}} State
 */

const LAST_LISTENER = "unmix/listener";
const NOT_FOUND = 404;
const NAME_TAKEN = 409;
const ANSWERED = 409;
/** In milliseconds: how long a silent server is waited for. */
const TIMEOUT = 30_000;

const problem = find("#problem", HTMLElement);
const nameField = find("#name", HTMLInputElement);
const context = new AudioContext();
/** @type {Trial | undefined} */
let trial;

class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Gets `path`, or posts `body` to it. It gives up when nothing has come for a while, before or within the answer.
 * @param {string} path
 * @param {object} [body]
 */
async function request(path, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const timeout = new AbortController();
  const wait = () => setTimeout(() => timeout.abort(), TIMEOUT);
  let timer = wait();
  const whole = async () => {
    const begun = await fetch(path, { ...post, signal: timeout.signal });
    const reader = begun.body?.getReader();
    const parts = [];
    for (let part = await reader?.read(); part?.value; part = await reader?.read()) {
      parts.push(part.value);
      clearTimeout(timer);
      timer = wait();
    }
    return new Response(new Blob(parts), { status: begun.status });
  };
  const response = await whole().catch(() => {
    throw new Error("The server cannot be reached. Keep this page open, and try again once it is back.");
  });
  clearTimeout(timer);
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

/**
 * Like `request`, for a listener's state; `null` if the server refuses with `status`.
 * @param {number} status
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<State | null>}
 */
async function stateUnless(status, path, body) {
  try {
    return await (await request(path, body)).json();
  } catch (error) {
    if (error instanceof Refusal && error.status === status) return null;
    throw error;
  }
}

/**
 * Runs one thing at a time, and if it fails says why and offers to run it again.
 * @param {() => Promise<void>} task
 */
async function attempt(task) {
  if (document.body.ariaBusy === "true") return;
  document.body.ariaBusy = "true";
  problem.hidden = true;
  try {
    await task();
  } catch (error) {
    showProblem(error instanceof Error ? error.message : String(error), "Try again", task);
  }
  document.body.ariaBusy = "false";
}

/**
 * @param {string} text
 * @param {string} label
 * @param {() => Promise<void>} remedy
 */
function showProblem(text, label, remedy) {
  find("#problem-text", HTMLElement).textContent = text;
  problem.hidden = false;
  Object.assign(find("#remedy", HTMLElement), { textContent: label, onclick: () => attempt(remedy) }).focus();
}

/** @param {string} id */
function showSection(id) {
  ignoreRepeatedPress();
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== id;
  find(id === "welcome" ? "#name" : `#${id} h1`, HTMLElement).focus();
}

/**
 * @param {string} text
 * @param {string} label
 * @param {() => Promise<void>} resume
 */
function offerResume(text, label, resume) {
  find("#known-text", HTMLElement).textContent = text;
  Object.assign(find("#resume", HTMLElement), { textContent: label, onclick: () => attempt(resume) });
  find("#known", HTMLElement).hidden = false;
}

/**
 * Shows where a listener is. The page stays as it was until all of the next trial has arrived.
 * @param {State} state
 */
async function show({ id, name, done, trials, step }) {
  const slots = step ? [...Array(step.items + 1).keys()] : [];
  const load = async (/** @type {number} */ slot) =>
    context.decodeAudioData(await (await request(`/listeners/${id}/${step?.index}/${slot}`)).arrayBuffer());
  const sounds = await Promise.all(slots.map(load));

  trial?.close();
  history.replaceState(null, "", `#${id}`);
  find("#no-storage", HTMLElement).hidden = keep(LAST_LISTENER, id);
  for (const place of ["#listener", "#thanked"]) find(place, HTMLElement).textContent = name;
  if (!step) return showSection("thanks");

  const submit = (/** @type {Answer} */ answer) => attempt(() => save(id, answer));
  trial = new Trial(step, context, sounds, draftKey(id, step.index), submit);
  find("#heading", HTMLElement).textContent = step.training ? "Training" : `Trial ${done + 1} of ${trials}`;
  Object.assign(find("#progress", HTMLProgressElement), { max: trials, value: done });
  showSection("trial");
}

/**
 * @param {string} id
 * @param {number} step
 */
const draftKey = (id, step) => `unmix/draft/${id}/${step}`;

/**
 * Sending the same answer again does no harm, so this can be tried until the next trial is there.
 * @param {string} id
 * @param {Answer} answer
 */
async function save(id, answer) {
  const path = `/listeners/${id}`;
  trial?.lock("Saving…");
  /** @type {State} */
  let state;
  try {
    state = await (await request(path, answer)).json();
  } catch (error) {
    if (error instanceof Refusal && error.status === ANSWERED) {
      trial?.lock("Not saved.");
      return showProblem(error.message, "Go on", async () => show(await (await request(path)).json()));
    }
    trial?.lock("Waiting to be saved.");
    throw error;
  }
  trial?.lock("Saved.");
  forgetDraft(draftKey(id, answer.step));
  await show(state);
}

/**
 * A task that enrols a listener. Tried again after a failed download, it does not find its own name taken.
 * @param {string} name
 * @param {boolean} resume
 * @returns {() => Promise<void>}
 */
function enrolment(name, resume) {
  /** @type {State | null} */
  let state = null;
  return async () => {
    state ??= await stateUnless(NAME_TAKEN, "/listeners", { name, resume });
    if (state) return show(state);
    offerResume("Someone has begun under this name. If it was not you, choose another.", "That was me", enrolment(name, true));
  };
}

async function start() {
  const inAddress = location.hash.slice(1);
  const id = inAddress || recall(LAST_LISTENER);
  const state = id ? await stateUnless(NOT_FOUND, `/listeners/${encodeURIComponent(id)}`) : null;
  if (state && inAddress) return show(state);
  showSection("welcome");
  if (state?.step) {
    offerResume(`${state.name} has done ${state.done} of ${state.trials}.`, "Go on", enrolment(state.name, true));
  }
}

find("#enrol", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  void attempt(enrolment(nameField.value, false));
});
nameField.addEventListener("input", () => (find("#known", HTMLElement).hidden = true));
releaseAfterPointer(find("#trial", HTMLElement), "button, #region input, #choice input");
void attempt(start);
