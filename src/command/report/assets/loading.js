// Getting the lanes' sound from a web server. A browser can seek in a file only if the server hands out parts of it.

/** The status of a response with the whole file, where 206 is that of a part. */
const WHOLE = 200;
/** Over HTTP/1 a browser keeps this many connections to a server, and a lane that streams holds one of them. */
const CONNECTIONS = 6;

/**
 * Lets each lane stream if it can, and otherwise downloads its file whole.
 * @param {HTMLAudioElement[]} lanes
 * @param {(done: number) => void} onDownload hears how many lanes are ready, while any is being downloaded
 */
export async function load(lanes, onDownload) {
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const canAllStream = lanes.length < CONNECTIONS || !navigation?.nextHopProtocol.startsWith("http/1");
  let done = 0;
  let isDownloading = false;
  /** @param {HTMLAudioElement} audio */
  const download = async (audio) => {
    const response = await fetch(audio.src, { cache: "no-store", headers: canAllStream ? { Range: "bytes=0-0" } : {} });
    if (response.status !== WHOLE) return;
    isDownloading = true;
    onDownload(done);
    audio.src = URL.createObjectURL(await response.blob());
  };
  /** @param {HTMLAudioElement} audio */
  const prepare = async (audio) => {
    // A lane whose download fails tries to stream, and tells of it if that fails too.
    if (location.protocol.startsWith("http")) await download(audio).catch(() => undefined);
    audio.preload = "auto";
    audio.load();
    done++;
    if (isDownloading) onDownload(done);
  };
  await Promise.all(lanes.map(prepare));
}
