/** Loads what one round works on: the changes still held, and a bounded run of new records merged across shards. */
import { pMapIterable } from "p-map";
import { damaged } from "../base/errors.ts";
import { ENTRY_BYTES, type Entries, Flag } from "../log/entries.ts";
import { type ChangeLog, OVERLAP, type SegmentInfo } from "../log/log.ts";
import type { Segment } from "../log/segment.ts";
import { type Slice, Window } from "../log/window.ts";
import { sortEntries } from "../ordering/release.ts";
import type { Cursor, Cursors, ShardCursors } from "./cursors.ts";
import { firstUnreadMs, type ReadPlan, type ShardPlan } from "./read-plan.ts";

const MEMORY_BYTES = 72 << 20;
const HUGE_BYTES = 28 << 20;
const LOADING_BYTES = 32 << 20;

export interface Reading {
  readonly window: Window;
  /** Entries that earlier rounds read, from each shard's tail on. Like `fresh`, by arrival, shard and sequence. */
  readonly old: readonly number[];
  /** New entries, loaded and within the frontier. A round takes as many of the first as it has room for. */
  readonly fresh: readonly number[];
  /** When the first record that is in the log, but not in `fresh`, arrived. */
  readonly beyondMs: number;
  /** The cursors after taking the first `count` of `fresh`, and still holding `held`. */
  advance(count: number, held: readonly number[]): Cursors;
}

interface Wanted {
  readonly shard: ShardPlan;
  readonly info: SegmentInfo;
}

export async function read(log: ChangeLog, plan: ReadPlan, completeMs: number, heldBytes: number): Promise<Reading> {
  const isDue = (arrivalMs: number) => arrivalMs <= plan.throughMs && arrivalMs < completeMs;
  const wanted: Wanted[] = [];
  let beyondMs = Number.POSITIVE_INFINITY;
  for (const shard of plan.shards) {
    const { tail, read } = shard.cursors;
    for (const [index, info] of shard.segments.entries()) {
      if (info.number !== tail.segment + index) throw damaged(`Segment ${tail.segment + index} of ${shard.id}`);
      const tailEntry = index === 0 ? tail.entry : 0;
      const holds = info.number < read.segment || (info.number === read.segment && tailEntry < read.entry);
      if (holds || isDue(firstUnreadMs(info, read))) wanted.push({ shard, info });
      else beyondMs = Math.min(beyondMs, firstUnreadMs(info, read));
    }
  }

  const count = wanted.reduce((sum, { info }) => sum + info.count, 0);
  // Once a transaction is known to be huge, the memory is left to its index.
  const window = new Window(count, heldBytes > HUGE_BYTES ? 0 : MEMORY_BYTES - count * ENTRY_BYTES);
  const old: number[] = [];
  const fresh: number[] = [];
  /** For each shard, what follows its last entry in the window. */
  const ends = new Map<string, Cursor>();
  try {
    for await (const { shard, info, segment } of load(log, wanted)) {
      const { tail, read } = shard.cursors;
      const from = info.number === tail.segment ? tail.entry : 0;
      const firstNew = info.number < read.segment ? segment.count : info.number === read.segment ? read.entry : 0;
      let to = firstNew;
      while (to < segment.count && isDue(segment.entries.arrivalMs(to))) to++;

      const { first } = window.add(shard.id, info, segment, from, to);
      // The next round starts from the beginning again, and would push these out before it reached them.
      if (!window.fitsInMemory) log.forgetRecent();
      for (let entry = from; entry < to; entry++) (entry < firstNew ? old : fresh).push(first + entry - from);
      const arrivalMs = to < segment.count ? segment.entries.arrivalMs(to) : undefined;
      beyondMs = Math.min(beyondMs, arrivalMs ?? beyondMs);
      ends.set(shard.id, arrivalMs === undefined ? nextSegment(info) : { segment: info.number, entry: to, arrivalMs });
    }
  } catch (error) {
    window.close();
    throw error;
  }

  // Shards were added in order of name, and the sort is stable.
  const { entries } = window;
  for (const list of [old, fresh]) sortEntries(list, (a, b) => entries.arrivalMs(a) - entries.arrivalMs(b));

  const advance = (count: number, held: readonly number[]) => {
    const unread = firstOfEachShard(window, fresh.slice(count));
    const tails = firstOfEachShard(window, held);
    const moved = plan.shards.map(({ id, cursors }): [string, ShardCursors] => {
      const read = unread.get(id) ?? ends.get(id) ?? cursors.read;
      return [id, { ...cursors, read, tail: tails.get(id) ?? read }];
    });
    return Object.fromEntries(moved);
  };
  return { window, old, fresh, beyondMs, advance };
}

/** How many of `fresh` fit in a round: whole messages, and at least one. */
export function countWithin(entries: Entries, fresh: readonly number[], budgetBytes: number): number {
  let bytes = 0;
  let fitting = 0;
  for (let count = 0; count < fresh.length; count++) {
    const entry = fresh[count] as number;
    if (entries.has(entry, Flag.opensMessage)) fitting = count;
    bytes += entries.storedBytes(entry);
    if (bytes > budgetBytes && fitting > 0) return fitting;
  }
  return fresh.length;
}

function load(log: ChangeLog, wanted: readonly Wanted[]): AsyncIterable<Wanted & { segment: Segment }> {
  const largest = wanted.reduce((bytes, { info }) => Math.max(bytes, info.bytes), 1);
  const concurrency = Math.max(1, Math.min(OVERLAP, Math.floor(LOADING_BYTES / largest)));
  return pMapIterable(wanted, async (one) => ({ ...one, segment: await log.load(one.info) }), { concurrency });
}

function nextSegment({ number }: SegmentInfo): Cursor {
  return { segment: number + 1, entry: 0 };
}

function firstOfEachShard(window: Window, entries: readonly number[]): Map<string, Cursor> {
  const firsts = new Map<string, number>();
  let last: Slice | undefined;
  let lowest = 0;
  for (const entry of entries) {
    const slice = window.sliceOf(entry);
    if (slice === last && entry > lowest) continue;
    last = slice;
    lowest = Math.min(entry, firsts.get(slice.shard) ?? entry);
    firsts.set(slice.shard, lowest);
  }
  const cursorAt = (entry: number): Cursor => {
    const { info, from, first } = window.sliceOf(entry);
    return { segment: info.number, entry: from + entry - first, arrivalMs: window.entries.arrivalMs(entry) };
  };
  return new Map([...firsts].map(([shard, entry]) => [shard, cursorAt(entry)]));
}
