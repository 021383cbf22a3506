// Recordings made of noise, whose turns are known.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

export const RATE = 8000;

/**
 * Seeded noise that sounds in the given turns.
 * @param {number} seed
 * @param {number} seconds
 * @param {[number, number][]} turns
 */
export function talker(seed, seconds, turns) {
  let state = seed;
  return Float32Array.from({ length: seconds * RATE }, (_, t) => {
    state = (state * 48271) % 2147483647;
    return turns.some(([from, to]) => t >= from * RATE && t < to * RATE) ? (state / 2147483647 - 0.5) / 2 : 0;
  });
}

/**
 * @param {Float32Array} sound
 * @param {Float32Array} other
 * @param {number} gain of `other`
 */
export const plus = (sound, other, gain) => sound.map((sample, t) => sample + gain * other[t]);

/**
 * Writes a 16-bit WAV file.
 * @param {string} path
 * @param {Float32Array[]} channels
 */
export function save(path, ...channels) {
  const count = channels.length;
  const samples = Int16Array.from({ length: count * channels[0].length }, (_, at) => 32767 * channels[at % count][Math.floor(at / count)]);
  const words = (/** @type {number[]} */ ...values) => Buffer.from(Uint32Array.from(values).buffer);
  const format = words(16, 1 | (count << 16), RATE, 2 * count * RATE, (2 * count) | (16 << 16));
  const parts = [Buffer.from("RIFF"), words(36 + samples.byteLength), Buffer.from("WAVEfmt "), format, Buffer.from("data"), words(samples.byteLength)];
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, Buffer.concat([...parts, Buffer.from(samples.buffer)]));
}
