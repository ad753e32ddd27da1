/**
 * V8 sizes its heap by the machine's memory, and lets dead buffers pile up meanwhile. That would be half of a large
 * job's peak. Its limits cannot be set once Node runs, so they are kept here from outside.
 */
import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from "node:v8";

const CHECK_EVERY_MS = 20;
/** It doubles once more from below this. Node 24 would go on to 128 MB, and be no faster. */
const YOUNG_BYTES = 10 << 20;
/** Below this size of the process, V8 collects when it likes. A small container has less room. */
const ROOMY_BYTES = Math.min(320 << 20, (process.constrainedMemory() || Infinity) / 3);
const GARBAGE_BYTES = 24 << 20;
/** V8 starts to collect when buffers have grown by this much. */
const PRESSURE_BYTES = 64 << 20;
/** V8 counts buffers against the heap's limit. The heap is small, so at V8's own margin a few segments would start a collection. */
const WIDE_MARGIN_PERCENT = 500;
/** V8's own lets a heap grow fourfold, and a long stretch of work gives `check` no turn. */
const NARROW_MARGIN_PERCENT = 100;

let hasThreads = false;

export function keepHeapSmall(): void {
  const setMargin = flag("heap-growing-percent", 0);
  const setYoungGrowth = flag("semi-space-growth-factor", 2);
  setMargin(WIDE_MARGIN_PERCENT);
  /** The least that has been in use since the last collection here. */
  let leastBytes = 0;

  function check(): void {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space");
    setYoungGrowth((young?.space_size ?? 0) < YOUNG_BYTES ? 2 : 1);
    const isRoomy = residentBytes() < ROOMY_BYTES;
    setMargin(isRoomy || hasThreads ? WIDE_MARGIN_PERCENT : NARROW_MARGIN_PERCENT);

    const { used_heap_size, external_memory } = getHeapStatistics();
    const oldBytes = used_heap_size - (young?.space_used_size ?? 0);
    leastBytes = Math.min(leastBytes, oldBytes + external_memory);
    // A collection takes time by the size of the heap, so a large heap gets few.
    const hasGrown = oldBytes + external_memory - leastBytes > Math.max(GARBAGE_BYTES, oldBytes / 3);
    if (!hasGrown || isRoomy) return;
    askForCollection();
    leastBytes = oldBytes + external_memory + PRESSURE_BYTES;
  }
  setInterval(check, CHECK_EVERY_MS).unref();
}

/** Call it before they start. They share this thread's flags, and a single share would use up V8's own margin. */
export function prepareForThreads(): void {
  hasThreads = true;
  setFlagsFromString("--expose-gc");
}

/** Gives what sets one of V8's flags, and does so only for a new value. */
function flag(name: string, usual: number): (value: number) => void {
  let current = usual;
  return (value) => {
    if (value !== current) setFlagsFromString(`--${name}=${value}`);
    current = value;
  };
}

/** Linux reads it from a file, for which there may be no descriptor to spare. */
function residentBytes(): number {
  try {
    return process.memoryUsage.rss();
  } catch {
    return Infinity;
  }
}

/**
 * A forced collection would also drop the hidden class of every short-lived object, and with those the compiled code of
 * a row's whole way. So V8 is moved to one of its own, by a buffer whose pages are never touched.
 */
function askForCollection(): void {
  Buffer.allocUnsafeSlow(PRESSURE_BYTES);
}

/**
 * For a thread whose work is done. It has left buffers behind, and too little else for V8 to notice before they are old.
 * Collecting only the young is quick, and costs no compiled code.
 */
export function collectYoung(): void {
  globalThis.gc?.({ type: "minor" });
}
