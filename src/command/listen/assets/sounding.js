// When a trial's source sounds. Playing starts there, and silence does not count as hearing an item.

/** In seconds. */
const FRAME = 0.02;
/** The source sounds from this share of its mean power, which is 13 dB under it. */
const THRESHOLD = 0.05;

export class Sounding {
  /** In seconds: where the source is first heard. */
  first;
  /** The seconds of sound before each frame, and before the end. */
  #before = [0];

  /** @param {AudioBuffer[]} versions of the source, which sounds where all of them do */
  constructor(versions) {
    const powers = versions.map(framePowers);
    const shared = powers[0].map((_, frame) => Math.min(...powers.map((version) => version[frame])));
    const least = (THRESHOLD * shared.reduce((sum, power) => sum + power, 0)) / shared.length;
    shared.forEach((power, frame) => this.#before.push(this.#before[frame] + (power >= least ? FRAME : 0)));
    this.first = FRAME * shared.findIndex((power) => power >= least);
  }

  /**
   * For how long the source sounds between two times.
   * @param {number} from
   * @param {number} to
   */
  between(from, to) {
    const before = (/** @type {number} */ time) => this.#before[Math.min(this.#before.length - 1, Math.round(time / FRAME))];
    return before(to) - before(from);
  }
}

/** @param {AudioBuffer} buffer */
function framePowers(buffer) {
  const samples = buffer.getChannelData(0);
  const frameOf = (/** @type {number} */ t) => Math.floor(t / buffer.sampleRate / FRAME);
  const powers = new Float64Array(frameOf(samples.length - 1) + 1);
  samples.forEach((sample, t) => (powers[frameOf(t)] += sample * sample));
  return powers;
}
