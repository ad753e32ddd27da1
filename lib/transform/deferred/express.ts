/**
 * Where a sink's lines follow a template, the kernel makes them for many transactions at once, and no row becomes an
 * event. It takes only those in which nothing is to be decided, so the sink gets the same lines either way.
 */
import type { LineTemplate } from "../../codecs/lines.ts";
import type { Window } from "../../log/window.ts";
import type { TableVersion } from "../../schema/events.ts";
import type { BeforeImages } from "../before-images.ts";
import { rowKernel } from "../kernel/kernel.ts";
import type { Output } from "../output.ts";
import type { SplitRule } from "../split.ts";
import { type Share, targetOf } from "./backlog.ts";
import { KernelBatch } from "./kernel-batch.ts";
import { KernelCourses, type Taken } from "./kernel-courses.ts";

/** One table's batch stays in the processor's cache. With many, each should still get some lines from it. */
const MIN_BATCH_BYTES = 128 << 10;
const BATCH_BYTES_FOR_EACH_COURSE = 4 << 10;
/** Rows that the kernel never takes, as with a JSON column, should not each cost a try. */
const MISSES_FOR_EACH_SKIP = 16;

/** The part of a sink's writer that takes finished lines. */
export interface LineWriter {
  /** It takes the lines of all tables together, in their order, as it would take their rows. */
  readonly mixesTables?: boolean;
  /** Asked once for each version. */
  templateOf(table: TableVersion): LineTemplate | undefined;
  /** How many bytes it can take at once, with no need to know where transactions end. */
  roomFor(table: TableVersion): number;
  lines(table: TableVersion, lines: Lines): void;
}

/** Of whole transactions. */
export interface Lines {
  /** They are only lent. */
  readonly bytes: Buffer;
  readonly firstTs: bigint;
  readonly lastTs: bigint;
}

export interface ExpressParts {
  readonly changes: Window;
  readonly splits: SplitRule;
  readonly writer: LineWriter;
  readonly output: Output;
  readonly beforeImages: BeforeImages;
}

/** Whose courses and batch the kernel holds. It keeps no share alive. */
let tenant: symbol | undefined;

/** Each statement ends a share, so one writer can meet a table in thousands of them. */
const templates = new WeakMap<LineWriter, Map<TableVersion, LineTemplate | undefined>>();

function templateOf(writer: LineWriter, table: TableVersion): LineTemplate | undefined {
  const known = templates.get(writer) ?? new Map<TableVersion, LineTemplate | undefined>();
  templates.set(writer, known);
  if (!known.has(table)) known.set(table, writer.templateOf(table));
  return known.get(table);
}

export class Express {
  private readonly id = Symbol();
  private readonly kernel = rowKernel();
  private readonly share: Share;
  private readonly parts: ExpressParts;
  private readonly courses: KernelCourses;
  private readonly batch: KernelBatch;
  /** In any transaction that there could be. */
  private readonly splitsUpdates: boolean;
  /** The transactions before this one are left to the caller. */
  private resumesAt: number;
  /** How many tries in a row have come to nothing. */
  private misses = 0;

  constructor(share: Share, parts: ExpressParts) {
    const { changes, splits, writer } = parts;
    this.share = share;
    this.parts = parts;
    this.courses = new KernelCourses(
      this.kernel,
      share.courses,
      splits,
      (table) => templateOf(writer, table),
      writer.mixesTables === true,
    );
    this.batch = new KernelBatch(this.kernel, share, changes, this.courses.addresses);
    this.splitsUpdates = splits.splitsAll({ commitTs: 0n, net: false, snapshot: true, late: false });
    this.resumesAt = this.courses.isEmpty ? share.ends.length : 0;
  }

  /** Writes some of the share's transactions from this one on, or none. Returns the number of the next. */
  take(first: number): number {
    if (first < this.resumesAt) return first;
    const { from, to } = this.batchWith(first);
    const next = from + this.kernel.call.takeTransactions(first - from, to - from, this.splitsUpdates);
    this.misses = next > first ? 0 : this.misses + 1;
    this.resumesAt = next < to ? next + 1 + Math.floor(this.misses / MISSES_FOR_EACH_SKIP) : next;
    if (next === first) return first;

    const taken = this.courses.taken();
    if (taken.every(({ course, start, end }) => end - start <= this.parts.writer.roomFor(targetOf(course)))) {
      this.write(taken);
      return next;
    }
    this.resumesAt = next;
    return first;
  }

  private batchWith(transaction: number): KernelBatch {
    const { batch, share, id } = this;
    if (tenant === id && transaction < batch.to) return batch;
    if (tenant !== id) this.courses.load();
    // Reading the bodies can fail.
    tenant = undefined;
    batch.load(transaction, Math.max(MIN_BATCH_BYTES, share.courses.length * BATCH_BYTES_FOR_EACH_COURSE));
    tenant = id;
    return batch;
  }

  private write(taken: readonly Taken[]): void {
    const { writer, output, beforeImages } = this.parts;
    const written = new Set<number>();
    for (const { course, tally, withoutOldRow, firstTransaction, lastTransaction, start, end } of taken) {
      output.addTally(course.route.version, tally);
      if (tally.update > 0) beforeImages.update(course.route.basis.shape, withoutOldRow === 0);
      // Such a writer feeds a server, and a drain lets the round before be sent meanwhile.
      if (writer.mixesTables) output.addUndrained(0, tally.insert + tally.update + tally.delete);
      if (written.has(start)) continue;
      written.add(start);
      const firstTs = this.share.commitTs[this.batch.from + firstTransaction] as bigint;
      const lastTs = this.share.commitTs[this.batch.from + lastTransaction] as bigint;
      writer.lines(targetOf(course), { bytes: this.kernel.bytes.subarray(start, end), firstTs, lastTs });
      output.addUndrained(end - start);
    }
  }
}
