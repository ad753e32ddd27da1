/**
 * Finds where what is new of an input starts. Its records are passed over for as long as they are those that an
 * earlier input began with, under any name. A file that has been edited in place is refused.
 */
import { createHash } from "node:crypto";
import { resolve } from "node:path";
import { crc32 } from "node:zlib";
import { canReread, inputName, readRecords } from "../input.ts";
import type { Fingerprints, Trail } from "./fingerprints.ts";

/** How much of an input has been dealt out. */
export type Extent = readonly [records: number, crc: number];

export interface EarlierInputs {
  /** By `KnownPart.id`. */
  readonly extents: Readonly<Record<string, Extent>>;
  readonly fingerprints: Fingerprints;
  /** The id of the one in which a run was interrupted. */
  readonly interrupted: string | undefined;
  holdsRows(record: Buffer): boolean;
}

export class KnownPart {
  /** A digest of the path and the first record. */
  readonly id: string;
  /** A digest of the first record alone. */
  readonly opening: string;
  records = 0;
  crc = 0;
  private readonly path: string;
  private readonly earlier: EarlierInputs;
  private readonly trail: Trail;
  /** What was read under this very name. */
  private readonly own: Extent | undefined;
  /** Where fingerprints are lacking, this many records are known from an extent. */
  private vouchedFor = 0;
  /** Different files may well begin with the same heartbeat or DDL, but not with the same row change. */
  private sharesRows = false;

  private constructor(path: string, first: Buffer, earlier: EarlierInputs) {
    const place = path === "-" ? path : resolve(path);
    this.id = createHash("sha256").update(place).update(first).digest("base64url").slice(0, 16);
    this.opening = createHash("sha256").update(first).digest("hex").slice(0, 24);
    this.path = path;
    this.earlier = earlier;
    this.trail = earlier.fingerprints.trail(this.opening);
    this.own = earlier.extents[this.id];
  }

  static async of(path: string, first: Buffer, earlier: EarlierInputs): Promise<KnownPart> {
    const part = new KnownPart(path, first, earlier);
    if (earlier.fingerprints.complete) return part;
    if (part.own) part.vouchedFor = part.own[0] - 1;
    else if (canReread(path) && part.id !== earlier.interrupted)
      part.vouchedFor = await longestExtent(path, Object.values(earlier.extents));
    return part;
  }

  /** Takes in the next record if it is known. After the first that is not, all are new. */
  async takes(record: Buffer): Promise<boolean> {
    const { own, records } = this;
    const crc = crc32(record, this.crc);
    const endsOwn = records + 1 === own?.[0];
    if ((await this.trail(records, crc)) || records < this.vouchedFor || (endsOwn && crc === own[1])) {
      this.sharesRows ||= own !== undefined && this.earlier.holdsRows(record);
      [this.records, this.crc] = [records + 1, crc];
      return true;
    }
    if (!(endsOwn && completes(record, this.crc, own[1]))) this.requireUnedited();
    return false;
  }

  /** Call it if the input ends before anything new. */
  requireUnedited(): void {
    if (!this.own || this.records >= this.own[0]) return;
    if (this.sharesRows || this.vouchedFor > 0) throw edited(inputName(this.path));
  }
}

export function edited(name: string): Error {
  return new Error(
    `${name} is not what it was when this --state read it. Put the new records in a file of their own, or use a new --state.`,
  );
}

/** Reads ahead for the longest of the extents that a file begins with. */
async function longestExtent(path: string, extents: readonly Extent[]): Promise<number> {
  const crcsAt = new Map<number, Set<number>>();
  for (const [records, crc] of extents) crcsAt.set(records, (crcsAt.get(records) ?? new Set<number>()).add(crc));
  const longest = Math.max(0, ...crcsAt.keys());
  let [count, crc, found] = [0, 0, 0];
  for await (const records of readRecords(path)) {
    for (const { data } of records) {
      crc = crc32(data, crc);
      if (crcsAt.get(++count)?.has(crc)) found = count;
    }
    if (count >= longest) break;
  }
  return found;
}

/** Whether the last record read before was the first part of this one, as when a pipe ended in half a line. */
function completes(record: Buffer, crcBefore: number, crcThen: number): boolean {
  let crc = crcBefore;
  for (let at = 0; at < record.length && crc !== crcThen; at++) crc = crc32(record.subarray(at, at + 1), crc);
  return crc === crcThen;
}
