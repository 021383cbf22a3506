// The stretch of the recording that is on show: the ruler, the pictures and the turns, zoomed and panned.

/** In seconds: past this, the pictures have no more to show. */
const SHORTEST_SPAN = 2;
/** A view that is no longer than this many tiles shows them, in place of the picture of the whole. */
const MOST_TILES = 6;
/** In seconds: the distances that the ruler's marks may have. */
const RULER_STEPS = [0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200];
/** In pixels: the least room for a mark of the ruler, and how far a click may move before it is a drag. */
const MARK_WIDTH = 70;
const SLOP = 5;

export class View extends EventTarget {
  /** In seconds. */
  start = 0;
  span;

  #player;
  #ruler;
  #length;

  /**
   * Sends `change` when it has moved.
   * @param {HTMLElement} player
   * @param {HTMLElement} ruler
   * @param {number} length of the recording, in seconds
   */
  constructor(player, ruler, length) {
    super();
    this.#player = player;
    this.#ruler = ruler;
    this.#length = length;
    this.span = length;
  }

  get canZoomIn() {
    return this.span / 2 >= SHORTEST_SPAN;
  }

  get canZoomOut() {
    return this.span < this.#length;
  }

  /** @param {number} seconds */
  holds(seconds) {
    return seconds >= this.start && seconds <= this.start + this.span;
  }

  /**
   * @param {2 | 0.5} factor
   * @param {number} centre in seconds
   */
  zoom(factor, centre) {
    if (!(factor > 1 ? this.canZoomIn : this.canZoomOut)) return;
    this.span /= factor;
    this.moveTo(centre - this.span / 2);
  }

  /** @param {number} start in seconds */
  moveTo(start) {
    this.start = Math.max(0, Math.min(this.#length - this.span, start));
    this.#player.style.setProperty("--start", String(this.start));
    this.#player.style.setProperty("--span", String(this.span));
    for (const turns of this.#player.querySelectorAll("svg.turns")) turns.setAttribute("viewBox", `${this.start} 0 ${this.span} 1`);
    for (const strip of this.#player.querySelectorAll("div.strip")) this.#showTiles(/** @type {HTMLElement} */ (strip));
    this.#drawRuler();
    this.dispatchEvent(new Event("change"));
  }

  /**
   * Lets a drag or a sideways scroll on `timeline` pan the view, and passes the time of a click to `seek`.
   * @param {HTMLElement} timeline
   * @param {(seconds: number) => void} seek
   */
  attach(timeline, seek) {
    const seconds = (/** @type {number} */ pixels) => (pixels / timeline.clientWidth) * this.span;
    /** @type {{x: number, start: number} | undefined} */
    let press;
    let dragged = false;
    timeline.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      press = { x: event.clientX, start: this.start };
      dragged = false;
      timeline.setPointerCapture(event.pointerId);
    });
    timeline.addEventListener("pointermove", ({ clientX }) => {
      if (!press) return;
      dragged ||= this.canZoomOut && Math.abs(clientX - press.x) > SLOP;
      if (dragged) this.moveTo(press.start - seconds(clientX - press.x));
    });
    for (const type of ["pointerup", "pointercancel"]) timeline.addEventListener(type, () => (press = undefined));
    timeline.addEventListener("click", ({ clientX }) => {
      if (!dragged) seek(this.start + seconds(clientX - timeline.getBoundingClientRect().left));
    });
    /** @param {WheelEvent} event */
    const scroll = (event) => {
      const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : event.shiftKey && event.deltaY;
      if (!sideways || !this.canZoomOut) return;
      event.preventDefault();
      this.moveTo(this.start + seconds(sideways));
    };
    timeline.addEventListener("wheel", scroll, { passive: false });
  }

  /**
   * @param {number} seconds
   * @param {boolean} tenths
   */
  timeText(seconds, tenths) {
    const milliseconds = Math.round(seconds * 1000);
    const hours = this.#length >= 3600 ? `${Math.floor(milliseconds / 3_600_000)}:` : "";
    const rest = new Date(milliseconds).toISOString().slice(14, tenths ? 21 : 19);
    return hours ? hours + rest : rest.replace(/^0/, "");
  }

  /** @param {HTMLElement} strip */
  #showTiles(strip) {
    if (!strip.dataset.tiles) return;
    const length = Number(strip.dataset.tileSeconds);
    const isNear = this.span <= MOST_TILES * length;
    const tiles = strip.dataset.tiles.split(" ").map((file, tile) => /** @type {const} */ ([file, tile * length]));
    const missing = new Map(tiles.filter(([, from]) => isNear && from < this.start + this.span && from + length > this.start));
    for (const image of strip.querySelectorAll("img")) {
      if (image.classList.contains("whole")) image.hidden = isNear;
      else if (!missing.delete(image.getAttribute("src") ?? "")) image.remove();
    }
    for (const [src, from] of missing) {
      const image = Object.assign(new Image(), { src, alt: "Spectrogram", draggable: false });
      image.style.cssText = `--from: ${from}; --length: ${length}`;
      strip.prepend(image);
    }
  }

  #drawRuler() {
    const step = RULER_STEPS.find((seconds) => (seconds / this.span) * this.#ruler.clientWidth >= MARK_WIDTH) ?? this.span;
    this.#ruler.replaceChildren();
    for (let count = Math.ceil(this.start / step); (count + 0.5) * step < this.start + this.span; count++) {
      const mark = this.#ruler.appendChild(document.createElement("span"));
      mark.textContent = this.timeText(count * step, step < 1);
      mark.style.left = `${(100 * (count * step - this.start)) / this.span}%`;
    }
  }
}
