// The way through a test: the welcome, each trial, the thanks. The server knows where a listener
// is; the address keeps who they are through a reload, and the browser's storage through a closed tab.

import { find } from "./dom.js";
import { Trial } from "./trial.js";

/**
 * @import { Answer, Step } from "./trial.js"
 * @typedef {{id: string, name: string, done: number, trials: number, step: Step | null}} State
 */

const LAST_LISTENER = "unmix/listener";
const NOT_FOUND = 404;
const NAME_TAKEN = 409;

const problem = find("#problem", HTMLElement);
const nameField = find("#name", HTMLInputElement);
const context = new AudioContext();
/** @type {Trial | undefined} */
let trial;
/** @type {() => void} */
let retry = () => {};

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
 * Gets `path`, or posts `body` to it.
 * @param {string} path
 * @param {object} [body]
 */
async function ask(path, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, post).catch(() => {
    throw new Error("The server cannot be reached. Nothing is lost: try again once it is back.");
  });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

/**
 * Like `ask`, for a listener's state; `null` if the server refuses with `status`.
 * @param {number} status
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<State | null>}
 */
async function stateUnless(status, path, body) {
  try {
    return await (await ask(path, body)).json();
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
    find("#problem-text", HTMLElement).textContent = error instanceof Error ? error.message : String(error);
    retry = () => attempt(task);
    problem.hidden = false;
  }
  document.body.ariaBusy = "false";
}

/** @param {string} id */
function showSection(id) {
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
    context.decodeAudioData(await (await ask(`/listeners/${id}/${step?.index}/${slot}`)).arrayBuffer());
  const sounds = await Promise.all(slots.map(load));

  trial?.close();
  history.replaceState(null, "", `#${id}`);
  localStorage.setItem(LAST_LISTENER, id);
  for (const place of ["#listener", "#thanked"]) find(place, HTMLElement).textContent = name;
  if (!step) return showSection("thanks");

  const draftKey = `unmix/draft/${id}/${step.index}`;
  const submit = (/** @type {Answer} */ answer) =>
    attempt(async () => {
      await show(await (await ask(`/listeners/${id}`, answer)).json());
      localStorage.removeItem(draftKey);
    }).then(() => {
      // The listener may change their ratings before trying again.
      retry = () => find("#next", HTMLElement).click();
    });
  trial = new Trial(step, context, sounds, draftKey, submit);
  find("#heading", HTMLElement).textContent = step.training ? "Training" : `Trial ${done + 1} of ${trials}`;
  Object.assign(find("#progress", HTMLProgressElement), { max: trials, value: done });
  showSection("trial");
}

/**
 * @param {string} name
 * @param {boolean} resume
 */
async function enrol(name, resume) {
  const state = await stateUnless(NAME_TAKEN, "/listeners", { name, resume });
  if (state) return show(state);
  offerResume("Someone has begun under this name. If it was not you, choose another.", "That was me", () => enrol(name, true));
}

async function start() {
  const inAddress = location.hash.slice(1);
  const id = inAddress || localStorage.getItem(LAST_LISTENER);
  const state = id ? await stateUnless(NOT_FOUND, `/listeners/${encodeURIComponent(id)}`) : null;
  if (state && inAddress) return show(state);
  showSection("welcome");
  if (state?.step) {
    offerResume(`${state.name} has done ${state.done} of ${state.trials}.`, "Go on", () => enrol(state.name, true));
  }
}

find("#enrol", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  void attempt(() => enrol(nameField.value, false));
});
find("#retry", HTMLElement).addEventListener("click", () => retry());
// In a trial Space plays; without this, letting it go would also press the button that has the focus.
find("#trial", HTMLElement).addEventListener("keyup", (event) => {
  if (event.key === " " && event.target instanceof HTMLButtonElement) event.preventDefault();
});
void attempt(start);
