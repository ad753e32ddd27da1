/**
 * Most of a log is runs: rows that came in the same manner, each following the one before in every respect. What holds
 * for a run's first and last row holds for those between, so ordering need not look at them one by one.
 */
import { type Entries, Flag, NumberingFlag } from "./entries.ts";
import type { ChangeId } from "./logged-change.ts";

const MANNER = Flag.positioned | Flag.tso | Flag.snapshot | Flag.redriven | Flag.sequenced | NumberingFlag.gtid;

/**
 * The index after the run that starts at `start`, or `limit` if it goes on past that.
 * `links` is set for entries that are known to continue the run of the one before them, and spares looking at those.
 */
export function runEnd(
  entries: Entries,
  links: Uint8Array,
  ids: readonly ChangeId[],
  start: number,
  limit: number,
): number {
  let end = linkedEnd(links, ids, start, limit);
  while (end < limit && continuesRun(entries, ids[end - 1] as ChangeId, ids[end] as ChangeId))
    end = linkedEnd(links, ids, end, limit);
  return end;
}

function linkedEnd(links: Uint8Array, ids: readonly ChangeId[], start: number, limit: number): number {
  const shift = (ids[start] as ChangeId) - start;
  let end = start + 1;
  while (end < limit && ids[end] === end + shift && links[end + shift] === 1) end++;
  return end;
}

/**
 * Along a run, arrivals never fall. Where it has positions, neither do they or source times, the server stays the same,
 * and GTIDs go on without a hole in one binlog file. Anything but a row is a run by itself.
 */
export function continuesRun(entries: Entries, last: ChangeId, next: ChangeId): boolean {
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
