/**
 * Puts off the work on cells, so that lanes or the kernel can do it for many rows at once. The pipeline still sees every
 * change in order, and makes every decision that has a memory. All else for the sink's writer waits behind those rows.
 */
import { Refusal } from "../../base/errors.ts";
import type { ChangeBatch, ChangeId, LoggedChange } from "../../log/logged-change.ts";
import { obstacleTo, type Verdict } from "../../ordering/late/verdict.ts";
import type { Catalog } from "../../schema/catalog.ts";
import type { TableVersion, Transaction } from "../../schema/events.ts";
import { tableId } from "../../schema/table.ts";
import type { Cascades } from "../ddl/cascades.ts";
import type { Route } from "../routes.ts";
import type { NamedWriter } from "../routing/parts.ts";
import type { Router } from "../routing/router.ts";
import type { Way } from "../routing/way.ts";
import type { RowParts, Rows } from "../rows.ts";
import { Backlog, type Course, type Share, type Stretch, targetOf, traitsOf } from "./backlog.ts";
import type { Notes } from "./play.ts";

/** A transaction is never cut, since its rows are numbered. A larger one would not fit in a lane's request. */
export const MAX_SHARE_ROWS = 100_000;

/** Has the sink's writer take these transactions, by whatever way. */
export type Encode = (backlog: Backlog, stretch: Stretch) => Promise<(readonly [Share, Notes])[]>;

/** Before the backlog's transaction `at`, all earlier ones must be in the writer. */
interface Halt {
  readonly at: number;
  readonly act?: () => void;
}

type RoundParts = RowParts & { readonly router: Router | undefined };
type CascadeParts = Pick<RowParts, "sink"> & { readonly changes: ChangeBatch };

export class Deferral {
  private readonly encode: Encode;
  private readonly capacity: number;
  private openBacklog: Backlog | undefined;
  private halts: Halt[] = [];
  private readonly courses = new Map<Route, number>();
  /** For each table of the sink, its latest course. */
  private readonly latest = new Map<string, number>();
  private transaction: Transaction | undefined;
  private isClosed = false;

  /** `capacity` is how many changes the round has. */
  constructor(capacity: number, encode: Encode) {
    this.capacity = capacity;
    this.encode = encode;
  }

  /** Made when it is first needed: a round of one huge transaction defers nothing, and has no memory to spare. */
  get backlog(): Backlog {
    this.openBacklog ??= new Backlog(this.capacity);
    return this.openBacklog;
  }

  /** Nothing is waiting, so a row can go straight to the writer. */
  get isSettled(): boolean {
    return this.transaction === undefined;
  }

  /** The writer for all but deferred rows. */
  guard(writer: NamedWriter): NamedWriter {
    const inTurn =
      <Event>(take: (event: Event) => void) =>
      (event: Event) => {
        if (this.isSettled) take.call(writer, event);
        else this.halts.push({ at: this.backlog.count, act: () => take.call(writer, event) });
      };
    const { ddl, load, redefine, stale, withoutLoadEnds } = writer;
    return {
      row: writer.row.bind(writer),
      ddl: inTurn(ddl),
      load: load && inTurn(load),
      redefine: redefine && inTurn(redefine),
      stale: stale && inTurn(stale),
      withoutLoadEnds,
    };
  }

  takes(rowsOfTransaction: number): boolean {
    return rowsOfTransaction <= MAX_SHARE_ROWS && !this.isClosed;
  }

  /**
   * A replica repeats a cascade only for a row that is known to have reached it, so such a transaction cannot wait.
   * Nor does the rest of the round: settling before each of many would cost more than it saves.
   */
  closeForCascade(parts: CascadeParts, cascades: Cascades, list: readonly ChangeId[], start = 0, end = list.length) {
    if (!parts.sink.runsDdl) return;
    for (let at = start; at < end && !this.isClosed; at++)
      this.isClosed = cascades.mayFollow(parts.changes.at(list[at] as ChangeId));
  }

  /** In place of `Rows.deliver`. It cannot say yet that the row has reached the sink. */
  add(parts: RoundParts, change: LoggedChange, transaction: Transaction, reorders: boolean, isSplit: boolean): false {
    if (!parts.routes.includes(change.shape) || change.isErased) {
      parts.counts.filtered++;
      return false;
    }
    if (transaction !== this.transaction) this.backlog.begin(transaction.commitTs, traitsOf(transaction, reorders));
    this.transaction = transaction;
    const route = parts.routes.route(change.shape, transaction.commitTs) as Route;
    const way = parts.router && wayOf(parts.router, route.version);
    let course = this.courses.get(route);
    if (course === undefined || (way !== undefined && way !== this.backlog.courseAt(course).way))
      course = this.addCourse({ route, way: way ?? { table: route.version } });
    this.backlog.add(change.id, course, isSplit, change.storedBytes);
    return false;
  }

  /** The course that the backlog has for a route's rows, unless `add` would have to open another. */
  courseOf(route: Route, router: Router | undefined): number | undefined {
    const course = this.courses.get(route);
    if (course === undefined || !router) return course;
    return router.settledWay(route.basis.shape, route.version) === this.backlog.courseAt(course).way
      ? course
      : undefined;
  }

  async settle(parts: RoundParts, rows: Rows): Promise<void> {
    if (this.isSettled) return;
    const { backlog, halts } = this;
    [this.halts, this.transaction] = [[], undefined];
    this.courses.clear();
    this.latest.clear();
    let done = 0;
    for (const { at, act } of [...halts, { at: backlog.count }]) {
      if (at > done)
        for (const [share, notes] of await this.encode(backlog, { from: done, to: at }))
          heed(parts, rows, share, notes);
      done = at;
      act?.();
    }
    backlog.clear();
  }

  private addCourse(course: Course): number {
    const { table } = targetOf(course);
    const id = tableId(table.database, table.name);
    const sibling = this.latest.get(id);
    // How a version is encoded can depend on the one before it.
    if (sibling !== undefined && targetOf(this.backlog.courseAt(sibling)) !== targetOf(course))
      this.halts.push({ at: this.backlog.count - 1 });
    const number = this.backlog.addCourse(course, sibling);
    this.latest.set(id, number);
    this.courses.set(course.route, number);
    return number;
  }
}

/** Whether a row is delivered just as if it had no verdict, and nothing asks whether all of it was. */
export function isPlain(change: LoggedChange, verdict: Verdict | undefined, catalog: Catalog): boolean {
  if (change.load?.role === "partial") return false;
  if (!verdict || !change.isSnapshot) return !verdict;
  return !verdict.tablesInDoubt && !verdict.rewritten && !verdict.missedCascades && !obstacleTo(verdict, catalog);
}

function wayOf(router: Router, version: TableVersion): Way | string {
  try {
    return router.wayFor(version);
  } catch (error) {
    if (error instanceof Refusal) return error.message;
    throw error;
  }
}

function heed({ tables, counts, rejections, output }: RoundParts, rows: Rows, share: Share, notes: Notes): void {
  counts.filtered += notes.filtered;
  for (const [course, tally] of notes.tallies) output.addTally((share.courses[course] as Course).route.version, tally);
  for (const [row, { reason, image }] of notes.refused)
    rejections.refuse(share.ids[row] as ChangeId, new Refusal(reason), image);
  for (const { table, cause, reason } of notes.marks) tables.stale.mark(table, cause, reason);
  rows.beforeImages.add(notes.updates);
}
