/** Loads what one round works on: the changes still held, and a bounded run of new records merged across shards. */

import { pMapIterable } from "p-map";
import { damaged } from "../base/errors.ts";
import { countWhile } from "../base/search.ts";
import { OVERLAP, type SegmentInfo } from "../log/log.ts";
import type { ChangeId } from "../log/logged-change.ts";
import type { Segment } from "../log/segment.ts";
import { Window } from "../log/window.ts";
import { sortByArrival } from "../ordering/release.ts";
import {
  type Cursor,
  type Cursors,
  connectorOf,
  cursorsIn,
  reads,
  requireRetained,
  type ShardCursors,
} from "./cursors.ts";
import { firstUnreadMs, planRead, type ReadPlan, type ShardPlan } from "./read-plan.ts";
import type { RoundStart } from "./round-start.ts";

const LOADING_BYTES = 32 << 20;

export interface Reading {
  readonly window: Window;
  /** The channel's. */
  readonly shards: readonly ShardPlan[];
  /** In all the source's shards, as the round starts; and its connectors after the first. */
  readonly allCursors: Cursors;
  readonly connectors: readonly string[];
  /** Changes that earlier rounds read, from each shard's tail on. Like `fresh`, by arrival, shard and sequence. */
  readonly old: readonly ChangeId[];
  /** New changes, loaded and within the frontier, and how many of the first a round has room for. */
  readonly fresh: readonly ChangeId[];
  readonly fitting: number;
  /** Of all that was read; 0 if nothing was. */
  readonly firstArrivalMs: number;
  /** When the first record that is in the log, but not in `fresh`, arrived. */
  readonly beyondMs: number;
  /** The cursors after taking the first `count` of `fresh`, and still holding `held`. */
  advance(count: number, held: readonly ChangeId[]): Cursors;
}

interface Due {
  readonly throughMs: number;
  readonly completeMs: number;
}

interface Wanted {
  readonly shard: ShardPlan;
  readonly info: SegmentInfo;
}

export async function readRound(start: RoundStart): Promise<Reading> {
  const { log, changefeed, state, progress, frontier } = start;
  const all = (await log.shards())
    .filter(({ id }) => reads(state.incarnation, id))
    .map((shard) => {
      const cursors = cursorsIn(shard, progress?.cursors);
      requireRetained(shard, cursors);
      return { id: shard.id, cursors };
    });
  const shards = all.filter(({ id }) => connectorOf(id) === start.channel.connector);
  const limit = Math.min(changefeed.maxRoundBytes, state.roundBytes ?? changefeed.maxRoundBytes);
  // What is held is read again by each round. Reading as much again that is new keeps a huge transaction linear.
  const roundBytes = Math.max(limit, progress?.heldBytes ?? 0);
  return {
    ...(await read(start, await planRead(log, shards, frontier.completeMs, roundBytes), roundBytes)),
    allCursors: Object.fromEntries(all.map(({ id, cursors }) => [id, cursors])),
    connectors: [...new Set(all.flatMap(({ id }) => connectorOf(id) ?? []))],
  };
}

/** The start of the message that holds the new change at `index`, since a round takes only whole messages. */
export function messageStart({ window, fresh }: Pick<Reading, "window" | "fresh">, index: number): number {
  let start = index;
  while (start > 0 && !window.at(fresh[start] as ChangeId).opensMessage) start--;
  return start;
}

async function read(start: RoundStart, plan: ReadPlan, roundBytes: number) {
  const { completeMs } = start.frontier;
  const due = { throughMs: plan.throughMs, completeMs };
  const wanted: Wanted[] = [];
  let beyondMs = Number.POSITIVE_INFINITY;
  for (const shard of plan.shards) {
    const { tail, read } = shard.cursors;
    for (const [index, info] of shard.segments.entries()) {
      if (info.number !== tail.segment + index) throw damaged(`Segment ${tail.segment + index} of ${shard.id}`);
      const tailEntry = index === 0 ? tail.entry : 0;
      const holds = info.number < read.segment || (info.number === read.segment && tailEntry < read.entry);
      if (holds || isDue(firstUnreadMs(info, read), due)) wanted.push({ shard, info });
      else beyondMs = Math.min(beyondMs, firstUnreadMs(info, read));
    }
  }

  const count = wanted.reduce((sum, { info }) => sum + info.count, 0);
  const window = new Window(count, start.memory);
  const oldRanges: IdRange[] = [];
  const freshRanges: IdRange[] = [];
  /** For each shard, what follows its last entry in the window. */
  const ends = new Map<string, Cursor>();
  try {
    for await (const { shard, info, segment } of load(start, wanted)) {
      const { tail, read } = shard.cursors;
      const from = info.number === tail.segment ? tail.entry : 0;
      const firstNew = info.number < read.segment ? segment.count : info.number === read.segment ? read.entry : 0;
      const to = dueEnd(segment, firstNew, due);

      const { first } = window.add(shard.id, info, segment, from, to);
      const firstFresh = first + Math.max(firstNew - from, 0);
      oldRanges.push([first, firstFresh]);
      freshRanges.push([firstFresh, first + to - from]);
      const arrivalMs = to < segment.count ? segment.arrivalMs(to) : undefined;
      beyondMs = Math.min(beyondMs, arrivalMs ?? beyondMs);
      ends.set(shard.id, arrivalMs === undefined ? nextSegment(info) : { segment: info.number, entry: to, arrivalMs });
    }
  } catch (error) {
    window.close();
    throw error;
  }

  const [old, fresh] = [idsIn(oldRanges), idsIn(freshRanges)];
  // Shards were added in order of name, and the sort is stable.
  for (const list of [old, fresh]) sortByArrival(window, list);

  const advance = (count: number, held: readonly ChangeId[]) => {
    const unread = firstOfEachShard(window, fresh.slice(count));
    const tails = firstOfEachShard(window, held);
    const moved = plan.shards.map(({ id, cursors }): [string, ShardCursors] => {
      const read = unread.get(id) ?? ends.get(id) ?? cursors.read;
      return [id, { ...cursors, read, tail: tails.get(id) ?? read }];
    });
    return Object.fromEntries(moved);
  };
  const first = old[0] ?? fresh[0];
  const firstArrivalMs = first === undefined ? 0 : window.at(first).arrivalMs;
  const fitting = countWithin(window, fresh, roundBytes);
  return { window, shards: plan.shards, old, fresh, fitting, firstArrivalMs, beyondMs, advance };
}

function isDue(arrivalMs: number, { throughMs, completeMs }: Due): boolean {
  return arrivalMs <= throughMs && arrivalMs < completeMs;
}

/** Arrivals never fall within a segment, and most are due to their end. */
function dueEnd(segment: Segment, from: number, due: Due): number {
  if (isDue(segment.arrivalMs(segment.count - 1), due)) return segment.count;
  return from + countWhile(segment.count - from, (at) => isDue(segment.arrivalMs(from + at), due));
}

type IdRange = readonly [from: ChangeId, to: ChangeId];

function idsIn(ranges: readonly IdRange[]): ChangeId[] {
  const ids = new Array<ChangeId>(ranges.reduce((count, [from, to]) => count + to - from, 0));
  let at = 0;
  for (const [from, to] of ranges) at = listRange(from, to, ids, at);
  return ids;
}

/** As an inner loop, V8 would compile it and leave it again for each range. */
function listRange(from: ChangeId, to: ChangeId, ids: ChangeId[], start: number): number {
  let at = start;
  for (let id = from; id < to; id++) ids[at++] = id;
  return at;
}

/** How many of `fresh` fit in a round: whole messages, and at least one. */
function countWithin(window: Window, fresh: readonly ChangeId[], roundBytes: number): number {
  let { count } = window.extentOf(fresh, 0, roundBytes);
  if (count === fresh.length) return count;
  const whole = messageStart({ window, fresh }, count);
  if (whole > 0) return whole;
  do count++;
  while (count < fresh.length && !window.at(fresh[count] as ChangeId).opensMessage);
  return count;
}

function load({ log, memory }: RoundStart, wanted: readonly Wanted[]): AsyncIterable<Wanted & { segment: Segment }> {
  const largest = wanted.reduce((bytes, { info }) => Math.max(bytes, info.bytes), 1);
  const concurrency = Math.max(1, Math.min(OVERLAP, Math.floor(LOADING_BYTES / largest)));
  return pMapIterable(wanted, async (one) => ({ ...one, segment: await log.load(one.info, memory) }), { concurrency });
}

function nextSegment({ number }: SegmentInfo): Cursor {
  return { segment: number + 1, entry: 0 };
}

function firstOutside(ids: readonly ChangeId[], start: number, lowest: ChangeId, beyond: ChangeId): number {
  let at = start;
  while (at < ids.length && (ids[at] as ChangeId) >= lowest && (ids[at] as ChangeId) < beyond) at++;
  return at;
}

function firstOfEachShard(window: Window, entries: readonly ChangeId[]): Map<string, Cursor> {
  const firsts = new Map<string, number>();
  for (let at = 0; at < entries.length; ) {
    const entry = entries[at] as ChangeId;
    const { shard, first, count } = window.sliceOf(entry);
    firsts.set(shard, Math.min(entry, firsts.get(shard) ?? entry));
    at = firstOutside(entries, at + 1, entry, first + count);
  }
  const cursorAt = (entry: number): Cursor => {
    const { info, from, first } = window.sliceOf(entry);
    return { segment: info.number, entry: from + entry - first, arrivalMs: window.at(entry).arrivalMs };
  };
  return new Map([...firsts].map(([shard, entry]) => [shard, cursorAt(entry)]));
}
