// Plays the lanes together. A page opened from disk may not read audio files, but <audio> elements may
// stream them. So each lane has an element, all of them always run, and the page keeps them in step.

/**
 * In seconds: a lane whose lag behind the leader is over `bySpeed` changes its speed until it is in step. If a
 * lag is over `bySeeking`, all lanes seek to the leader. In Firefox no lane changes its speed, since its sound
 * then drifts away from the time that it reports, by 100 ms and more.
 */
const CORRECTED_LAG = navigator.userAgent.includes("Firefox/") ? { bySpeed: Infinity, bySeeking: 0.018 } : { bySpeed: 0.008, bySeeking: 0.25 };
/** The most that a lane's speed changes, which is a third of a semitone. */
const MAX_SPEED_CHANGE = 0.02;
/** In milliseconds: how often the lanes' times are read, and how many readings make one comparison. */
const READING = 10;
const READINGS = 30;
/** In milliseconds: a lane's time means little until it has run for this long. */
const SETTLING = 300;
/** Lining up makes a gap in the sound, so each one that fails is followed by a wait this much longer. */
const BACKOFF = 1.3;
/** A volume of -140 dB. A browser takes a lane that is truly muted off the sound card, and it falls out of step. */
const UNHEARD = 1e-7;

export class Playback extends EventTarget {
  #all;
  /** @type {Map<HTMLAudioElement, number[]>} Each lane's time less the wall clock's, in the latest readings. */
  #readings = new Map();
  /** @type {Map<HTMLAudioElement, number> | undefined} Where the lanes were told to play from, until all have begun. */
  #startedAt;
  #failedLineUps = 0;
  #settlesAt = 0;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #timer;

  /**
   * Sends `change` when it starts or stops, and an ErrorEvent, `problem`, when something cannot be played.
   * @param {HTMLAudioElement[]} lanes
   */
  constructor(lanes) {
    super();
    this.#all = lanes;
    for (const audio of lanes) {
      // Keeping the pitch would cut the sound into grains whenever a lane changes its speed.
      audio.preservesPitch = false;
      // A keyboard's media keys work any one lane, and the others follow.
      audio.addEventListener("play", () => audio.paused || this.play());
      audio.addEventListener("pause", () => audio.paused && !audio.error && this.pause());
      audio.addEventListener("error", () => this.#dropLane(audio));
    }
  }

  get playing() {
    return this.#timer !== undefined;
  }

  /** In seconds. */
  get position() {
    return this.#leader?.currentTime ?? 0;
  }

  /** The lanes whose files can be played. */
  get #lanes() {
    return this.#all.filter((audio) => !audio.error);
  }

  /** The lanes follow one that is heard, so that a solo never changes its speed. */
  get #leader() {
    return this.#lanes.find(isHeard) ?? this.#lanes.at(0);
  }

  /**
   * @param {HTMLAudioElement} audio
   * @param {boolean} heard
   */
  setHeard(audio, heard) {
    audio.volume = heard ? Number(audio.dataset.volume) : UNHEARD;
  }

  play() {
    if (this.playing || !this.#leader) return;
    this.#startedAt = new Map(this.#lanes.map((audio) => [audio, audio.currentTime]));
    this.#timer = setInterval(() => this.#keepInStep(), READING);
    for (const audio of this.#lanes) {
      // Pausing before playback has begun rejects this, and a missing file is reported by its own event.
      audio.play().catch((error) => ["AbortError", "NotSupportedError"].includes(error.name) || this.#report(error.message));
    }
    this.dispatchEvent(new Event("change"));
  }

  pause() {
    if (!this.playing) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
    const isOver = this.#lanes.some((audio) => audio.ended);
    for (const audio of this.#all) audio.pause();
    this.seek(isOver ? 0 : this.position);
    this.dispatchEvent(new Event("change"));
  }

  /** @param {number} seconds */
  seek(seconds) {
    this.#failedLineUps = 0;
    this.#lineUp(seconds);
  }

  /**
   * Lanes that seek together land together. One that seeks alone can land 0.4 s late.
   * @param {number} seconds
   */
  #lineUp(seconds) {
    for (const audio of this.#lanes) Object.assign(audio, { playbackRate: 1, currentTime: seconds });
    this.#startedAt = undefined;
    this.#settle();
  }

  #settle() {
    this.#readings.clear();
    this.#settlesAt = performance.now() + SETTLING * BACKOFF ** this.#failedLineUps;
  }

  #keepInStep() {
    const lanes = this.#lanes;
    const leader = this.#leader;
    const now = performance.now();
    if (!leader || lanes.some((audio) => audio.seeking || audio.paused)) return this.#settle();
    const startedAt = this.#startedAt;
    if (startedAt) {
      // Lanes get their outputs one after another, up to 0.1 s apart.
      if (lanes.every((audio) => audio.currentTime > (startedAt.get(audio) ?? 0))) this.seek(leader.currentTime);
      return;
    }
    if (now < this.#settlesAt) return;
    for (const audio of lanes) this.#readings.set(audio, [...(this.#readings.get(audio) ?? []), audio.currentTime - now / 1000]);
    if (this.#readings.get(leader)?.length !== READINGS) return;

    // Firefox renews a lane's time only every 40 ms, so a reading may be stale, but is never ahead.
    const timeOf = (/** @type {HTMLAudioElement} */ audio) => now / 1000 + Math.max(...(this.#readings.get(audio) ?? []));
    const lags = lanes.map((audio) => timeOf(leader) - timeOf(audio));
    this.#readings.clear();
    if (lags.some((lag) => Math.abs(lag) > CORRECTED_LAG.bySeeking)) {
      this.#failedLineUps++;
      return this.#lineUp(leader.currentTime);
    }
    this.#failedLineUps = 0;
    lanes.forEach((audio, lane) => {
      const lag = Math.abs(lags[lane]) > CORRECTED_LAG.bySpeed ? lags[lane] : 0;
      audio.playbackRate = 1 + Math.max(-MAX_SPEED_CHANGE, Math.min(MAX_SPEED_CHANGE, 2 * lag));
    });
  }

  /** @param {HTMLAudioElement} failed */
  #dropLane(failed) {
    failed.pause();
    if (!this.#leader) this.pause();
    const files = this.#all.filter((audio) => audio.error).map((audio) => decodeURIComponent(audio.dataset.file ?? ""));
    this.#report(`${files.join(", ")} cannot be played. Keep this page in its folder.`);
  }

  /** @param {string} message */
  #report(message) {
    this.dispatchEvent(new ErrorEvent("problem", { message }));
  }
}

/** @param {HTMLAudioElement} audio */
const isHeard = (audio) => audio.volume > UNHEARD;
