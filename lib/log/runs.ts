/**
 * Most of a log is runs: rows that came in the same manner, each following the one before in every respect. What holds
 * for a run's first and last row holds for those between, so ordering need not look at them one by one.
 */
import { type Entries, Flag, NumberingFlag } from "./entries.ts";
import type { ChangeId } from "./logged-change.ts";

const MANNER = Flag.positioned | Flag.tso | Flag.snapshot | Flag.redriven | Flag.sequenced | NumberingFlag.gtid;
/** V8 compiles a function that returns often once, and one that stays in its loop twice. */
const LINKS_A_CALL = 64;

/**
 * Ordering walks much the same lists many times, so it is remembered which change was last seen to follow which.
 * That is a fact about the two entries, and holds in any list in which they are neighbours.
 */
export class Runs {
  private readonly entries: Entries;
  /** For each entry, one more than the id of an entry whose run it is known to continue. */
  private readonly links: Uint32Array;

  constructor(entries: Entries) {
    this.entries = entries;
    this.links = new Uint32Array(entries.capacity);
  }

  /** The index after the run that starts at `start`, or `limit` if it goes on past that. */
  end(ids: readonly ChangeId[], start: number, limit: number): number {
    let end = this.linkedEnd(ids, start + 1, limit);
    while (end < limit && this.link(ids, end, Math.min(end + LINKS_A_CALL, limit)))
      end = this.linkedEnd(ids, end, limit);
    return end;
  }

  /** Call it when anything that `continuesRun` reads has changed in an entry. */
  forget(): void {
    this.links.fill(0);
  }

  private linkedEnd(ids: readonly ChangeId[], from: number, limit: number): number {
    const { links } = this;
    let end = from;
    while (end < limit && links[ids[end] as ChangeId] === (ids[end - 1] as ChangeId) + 1) end++;
    return end;
  }

  /** Links the changes from `from` on, for as long as they continue the run. False if not even the first does. */
  private link(ids: readonly ChangeId[], from: number, to: number): boolean {
    const { entries, links } = this;
    let at = from;
    for (; at < to && continuesRun(entries, ids[at - 1] as ChangeId, ids[at] as ChangeId); at++)
      links[ids[at] as ChangeId] = (ids[at - 1] as ChangeId) + 1;
    return at > from;
  }
}

/**
 * Along a run, arrivals never fall. Where it has positions, neither do they or source times, the server stays the same,
 * and GTIDs go on without a hole in one binlog file. Anything but a row is a run by itself.
 */
function continuesRun(entries: Entries, last: ChangeId, next: ChangeId): boolean {
  const manner = entries.flags(last) & MANNER;
  if (!entries.isRow(last) || !entries.isRow(next) || (entries.flags(next) & MANNER) !== manner) return false;
  if (entries.arrivalMs(next) < entries.arrivalMs(last)) return false;
  return (manner & Flag.positioned) === 0 || follows(entries, last, next, (manner & NumberingFlag.gtid) !== 0);
}

function follows(entries: Entries, last: ChangeId, next: ChangeId, hasGtid: boolean): boolean {
  const files = entries.high(next) - entries.high(last);
  const offsets = entries.low(next) - entries.low(last);
  const steps = entries.step(next) - entries.step(last);
  const transactions = entries.transaction(next) - entries.transaction(last);
  if ((files || offsets || steps) < 0 || entries.commitMs(next) < entries.commitMs(last)) return false;
  if (entries.serverId(next) !== entries.serverId(last)) return false;
  return !hasGtid || (files === 0 && (transactions === 0 || transactions === 1));
}

export interface Extent {
  readonly count: number;
  readonly bytes: number;
  /** How many of the changes open a record. */
  readonly records: number;
}

/** Of the changes from `start` on, as far as they fit in `maxBytes`. */
export function extentOf(entries: Entries, ids: readonly ChangeId[], start: number, maxBytes: number): Extent {
  let bytes = 0;
  let records = 0;
  let end = start;
  for (; end < ids.length; end++) {
    const id = ids[end] as ChangeId;
    const size = entries.storedBytes(id);
    if (bytes + size > maxBytes) break;
    bytes += size;
    if (entries.has(id, Flag.opensRecord)) records++;
  }
  return { count: end - start, bytes, records };
}

/** Stretches of other lists, laid end to end. The whole is made once, at its final size. */
export class Stretches {
  private readonly stretches: { readonly ids: readonly ChangeId[]; readonly start: number; end: number }[] = [];

  add(ids: readonly ChangeId[], start: number, end: number): void {
    const last = this.stretches.at(-1);
    if (last?.ids === ids && last.end === start) last.end = end;
    else this.stretches.push({ ids, start, end });
  }

  list(): ChangeId[] {
    const [only, second] = this.stretches;
    if (only && !second) return only.ids.slice(only.start, only.end);
    const list = new Array<ChangeId>(this.stretches.reduce((count, { start, end }) => count + end - start, 0));
    let to = 0;
    for (const { ids, start, end } of this.stretches)
      for (let at = start; at < end; at++) list[to++] = ids[at] as ChangeId;
    return list;
  }
}
