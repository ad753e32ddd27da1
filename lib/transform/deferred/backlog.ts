/** Rows that have their place, their commit-ts and their table version, and whose cells nobody has looked at yet. */
import { evenRuns } from "../../base/even-runs.ts";
import type { ChangeId } from "../../log/logged-change.ts";
import type { TableVersion, Transaction } from "../../schema/events.ts";
import type { Route } from "../routes.ts";
import type { Way } from "../routing/way.ts";

/** How the rows of a shape reach the sink, as it was when their turn came. */
export interface Course {
  readonly route: Route;
  /** A text is the reason why they are refused. */
  readonly way: Way | string;
}

export function targetOf({ route, way }: Course): TableVersion {
  return typeof way === "string" ? route.version : way.table;
}

/** Whole transactions, in columns, since they are copied to another process. */
export interface Listing {
  /** For each row. */
  readonly ids: Uint32Array;
  /** The number of its course, doubled, plus one if it is half of a key change. */
  readonly turns: Uint32Array;
  /** For each transaction: where its rows end, its commit-ts, and its `Trait`s. */
  readonly ends: Uint32Array;
  readonly commitTs: BigUint64Array;
  readonly traits: Uint8Array;
}

/** `halves` says that its producer has split a key change. */
export const Trait = { net: 1, snapshot: 2, reorders: 4, halves: 8 } as const;

export function traitsOf({ net, snapshot }: Pick<Transaction, "net" | "snapshot">, reorders: boolean): number {
  return (net ? Trait.net : 0) | (snapshot ? Trait.snapshot : 0) | (reorders ? Trait.reorders : 0);
}

export function transactionWith(commitTs: bigint, traits: number): Transaction {
  return { commitTs, net: (traits & Trait.net) > 0, snapshot: (traits & Trait.snapshot) > 0, late: false };
}

export interface Share extends Listing {
  readonly courses: readonly Course[];
}

/** The backlog's transactions from `from` up to `to`. */
export interface Stretch {
  readonly from: number;
  readonly to: number;
}

export class Backlog {
  /** Of transactions. */
  count = 0;
  private rows = 0;
  private readonly listing: Listing;
  private readonly bytes: Float64Array;
  private courses: Course[] = [];
  /** For each course, one that was seen to share a table or a transaction with it, or itself. */
  private ties: number[] = [];
  private lastCourse = -1;

  constructor(capacity: number) {
    this.listing = emptyListing(capacity, capacity);
    this.bytes = new Float64Array(capacity);
  }

  /** `sibling` is an earlier course to the same table. */
  addCourse(course: Course, sibling: number | undefined): number {
    this.ties.push(sibling ?? this.courses.length);
    return this.courses.push(course) - 1;
  }

  courseAt(course: number): Course {
    return this.courses[course] as Course;
  }

  begin(commitTs: bigint, traits: number): void {
    const at = this.count++;
    this.listing.commitTs[at] = commitTs;
    this.listing.traits[at] = traits;
    this.bytes[at] = 0;
    this.lastCourse = -1;
  }

  add(id: ChangeId, course: number, isSplit: boolean, bytes: number): void {
    const { listing, lastCourse } = this;
    if (lastCourse >= 0 && lastCourse !== course) this.ties[this.groupOf(course)] = this.groupOf(lastCourse);
    this.lastCourse = course;
    listing.ids[this.rows] = id;
    listing.turns[this.rows] = course * 2 + (isSplit ? 1 : 0);
    listing.ends[this.count - 1] = ++this.rows;
    if (isSplit) (listing.traits[this.count - 1] as number) |= Trait.halves;
    (this.bytes[this.count - 1] as number) += bytes;
  }

  clear(): void {
    [this.count, this.rows, this.courses, this.ties] = [0, 0, [], []];
  }

  sizeOf({ from, to }: Stretch): { rows: number; bytes: number } {
    const bytes = this.bytes.subarray(from, to).reduce((sum, own) => sum + own, 0);
    return { rows: this.startOf(to) - this.startOf(from), bytes };
  }

  /** As one share, which lasts until the backlog is cleared. */
  whole({ from, to }: Stretch): Share {
    const { listing, count, rows, courses } = this;
    if (to - from < count) return this.shareOf(Array.from({ length: to - from }, (_, at) => from + at));
    return {
      ids: listing.ids.subarray(0, rows),
      turns: listing.turns.subarray(0, rows),
      ends: listing.ends.subarray(0, count),
      commitTs: listing.commitTs.subarray(0, count),
      traits: listing.traits.subarray(0, count),
      courses,
    };
  }

  /**
   * Each share makes files of its own. So tables that no transaction ties together are first laid end to end: many
   * tables are then handed out whole, and a large one in ranges.
   */
  cut({ from, to }: Stretch, count: number): Share[] {
    const groups = new Map<number, number[]>();
    for (let at = from; at < to; at++) {
      const group = this.groupOf((this.listing.turns[this.startOf(at)] as number) >>> 1);
      groups.get(group)?.push(at) ?? groups.set(group, [at]);
    }
    const ordered = ([] as number[]).concat(...groups.values());
    return evenRuns(ordered, count, (at) => this.bytes[at] as number).map((run) => this.shareOf(run));
  }

  private shareOf(transactions: readonly number[]): Share {
    const { listing } = this;
    const rows = transactions.reduce((sum, at) => sum + this.startOf(at + 1) - this.startOf(at), 0);
    const share = { ...emptyListing(rows, transactions.length), courses: [] as Course[] };
    const numbers = new Int32Array(this.courses.length).fill(-1);
    for (let place = 0, row = 0; place < transactions.length; place++) {
      const at = transactions[place] as number;
      for (let from = this.startOf(at); from < (listing.ends[at] as number); from++, row++) {
        const turn = listing.turns[from] as number;
        if (numbers[turn >>> 1] === -1) numbers[turn >>> 1] = share.courses.push(this.courseAt(turn >>> 1)) - 1;
        share.ids[row] = listing.ids[from] as ChangeId;
        share.turns[row] = (numbers[turn >>> 1] as number) * 2 + (turn & 1);
      }
      share.ends[place] = row;
      share.commitTs[place] = listing.commitTs[at] as bigint;
      share.traits[place] = listing.traits[at] as number;
    }
    return share;
  }

  private startOf(transaction: number): number {
    return transaction > 0 ? (this.listing.ends[transaction - 1] as number) : 0;
  }

  private groupOf(course: number): number {
    let group = course;
    while (this.ties[group] !== group) group = this.ties[group] as number;
    this.ties[course] = group;
    return group;
  }
}

function emptyListing(rows: number, transactions: number): Listing {
  const [ids, turns, ends] = [new Uint32Array(rows), new Uint32Array(rows), new Uint32Array(transactions)];
  return { ids, turns, ends, commitTs: new BigUint64Array(transactions), traits: new Uint8Array(transactions) };
}
