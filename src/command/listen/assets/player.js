// Plays one of several equally long sounds, and switches between them at the same position.
// All of them run from the same instant on the audio clock, and only their gains change.

/** @import { Sounding } from "./sounding.js" */

/** In seconds. As ITU-R BS.1534 asks, one sound fades out before the next fades in, also around a loop. */
const FADE = 0.005;
/** In seconds: how far ahead changes are scheduled, so that the audio thread never gets one late. */
const LEAD = 0.02;

export class Player {
  /** The sound that is heard, or would be. */
  selected = 0;
  looping = true;
  /** The part that is played, in seconds. */
  region = { from: 0, to: 0 };

  #context;
  #buffers;
  #sounding;
  #secondsHeard;
  /** Up to when on the audio clock `#secondsHeard` is counted. */
  #countedUntil = 0;
  /** The position while paused, and while playing the one at `#startedAt`. */
  #offset = 0;
  #startedAt = 0;
  /** @type {{source: AudioBufferSourceNode, gate: GainNode}[]} */
  #voices = [];

  /**
   * @param {AudioContext} context
   * @param {AudioBuffer[]} buffers
   * @param {Sounding} sounding
   * @param {number[]} secondsHeard how long each was heard before a reload
   */
  constructor(context, buffers, sounding, secondsHeard) {
    this.#context = context;
    this.#buffers = buffers;
    this.#sounding = sounding;
    this.#secondsHeard = [...secondsHeard];
    this.duration = buffers[0].duration;
    this.region.to = this.duration;
  }

  get playing() {
    return this.#voices.length > 0;
  }

  /** Whether it plays and the browser lets it, which it does not before the first tap or key on a page. */
  get audible() {
    return this.playing && this.#context.state === "running";
  }

  get position() {
    return this.#positionAt(this.#context.currentTime);
  }

  /** How much of the source has been heard in each sound, by the audio clock, which stands still if nothing can play. */
  get secondsHeard() {
    this.#count();
    return [...this.#secondsHeard];
  }

  /**
   * Switches to a sound, and plays if nothing does.
   * @param {number} index
   */
  select(index) {
    this.#count();
    const previous = this.selected;
    this.selected = index;
    this.unblock();
    if (!this.playing) this.play();
    else if (index !== previous) {
      const when = this.#context.currentTime + LEAD;
      fade(this.#voices[previous].gate, 0, when);
      fade(this.#voices[index].gate, 1, when + FADE);
    }
  }

  /** Resumes the audio context. The browser allows that only after a tap or a key, so each of them tries again. */
  unblock() {
    void this.#context.resume();
  }

  play() {
    this.unblock();
    if (this.playing) return;
    const { from, to } = this.region;
    if (this.#offset < from || this.#offset >= to - FADE) this.#offset = from;
    const voices = this.#buffers.map((buffer) => {
      const source = new AudioBufferSourceNode(this.#context, { buffer: cut(buffer, from, to), loop: this.looping });
      const gate = new GainNode(this.#context, { gain: 0 });
      source.connect(gate).connect(this.#context.destination);
      return { source, gate };
    });
    // Cutting takes time, so the instant is fixed only now.
    this.#startedAt = this.#countedUntil = this.#onSample(this.#context.currentTime + LEAD + FADE);
    for (const { source } of voices) source.start(this.#startedAt, this.#onSample(this.#offset - from));
    fade(voices[this.selected].gate, 1, this.#startedAt);
    voices[0].source.onended = () => this.#voices === voices && this.pause();
    this.#voices = voices;
  }

  pause() {
    if (!this.playing) return;
    this.#count();
    const when = this.#context.currentTime + LEAD;
    this.#offset = this.#positionAt(when);
    fade(this.#voices[this.selected].gate, 0, when);
    for (const { source } of this.#voices) source.stop(when + FADE);
    this.#voices = [];
  }

  /** @param {number} seconds */
  seek(seconds) {
    this.#change(() => (this.#offset = Math.max(this.region.from, Math.min(this.region.to, seconds))));
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  setRegion(from, to) {
    this.#change(() => (this.region = { from, to }));
  }

  /** @param {boolean} looping */
  setLooping(looping) {
    this.#change(() => (this.looping = looping));
  }

  /** @param {() => void} change */
  #change(change) {
    const wasPlaying = this.playing;
    this.pause();
    change();
    if (wasPlaying) this.play();
  }

  /**
   * A sound that starts between two samples is interpolated, which dulls its treble.
   * @param {number} seconds
   */
  #onSample(seconds) {
    return Math.round(seconds * this.#context.sampleRate) / this.#context.sampleRate;
  }

  /** @param {number} time on the audio clock */
  #positionAt(time) {
    if (!this.playing) return this.#offset;
    const { from, to } = this.region;
    const position = this.#offset + Math.max(0, time - this.#startedAt);
    return this.looping ? from + ((position - from) % (to - from)) : Math.min(position, to);
  }

  /**
   * The seconds of the source's sound from the region's start up to a time, through every loop.
   * @param {number} time on the audio clock
   */
  #soundPlayedBy(time) {
    const { from, to } = this.region;
    const position = this.#positionAt(time);
    const loops = this.looping ? Math.round((this.#offset + time - this.#startedAt - position) / (to - from)) : 0;
    return loops * this.#sounding.between(from, to) + this.#sounding.between(from, position);
  }

  #count() {
    const now = this.#context.currentTime;
    if (!this.playing || now < this.#countedUntil) return;
    this.#secondsHeard[this.selected] += this.#soundPlayedBy(now) - this.#soundPlayedBy(this.#countedUntil);
    this.#countedUntil = now;
  }
}

/**
 * Opens a gate (to 1) or shuts it (to 0), in place of anything that was scheduled from then on.
 * @param {GainNode} gate
 * @param {number} to
 * @param {number} when
 */
function fade({ gain }, to, when) {
  gain.cancelScheduledValues(when);
  // This starts from whatever the gain then is, and is within 1% of its goal after five time constants.
  gain.setTargetAtTime(to, when, FADE / 5);
}

/**
 * A copy of part of a mono buffer, faded at both ends so that it loops without a click.
 * @param {AudioBuffer} buffer
 * @param {number} from
 * @param {number} to
 */
function cut(buffer, from, to) {
  const { sampleRate } = buffer;
  const samples = buffer.getChannelData(0).slice(Math.round(from * sampleRate), Math.round(to * sampleRate));
  const fadeLength = FADE * sampleRate;
  for (let t = 0; t < fadeLength; t++) {
    const gain = Math.sin((Math.PI / 2) * (t / fadeLength)) ** 2;
    samples[t] *= gain;
    samples[samples.length - 1 - t] *= gain;
  }
  const part = new AudioBuffer({ length: samples.length, sampleRate });
  part.copyToChannel(samples, 0);
  return part;
}
