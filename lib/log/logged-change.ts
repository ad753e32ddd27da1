/**
 * The one way to look at what the log holds. A round keeps lists of ids, since it can have millions of changes,
 * and asks its batch for a view of each. A view copies nothing, so how a batch is laid out stays inside this folder.
 */
import type { ByteReader } from "../base/bytes.ts";
import { hashBytes } from "../base/hash.ts";
import type {
  Change,
  DdlChange,
  Images,
  LoadPart,
  Notice,
  Numbering,
  Provenance,
  Report,
  Shape,
  Unreadable,
} from "../model/change.ts";
import type { Gtid } from "../model/gtid.ts";
import { Position } from "../model/position.ts";
import { type Row, sameRow } from "../model/row.ts";
import {
  glanceAtImages,
  readDdl,
  readErasedAs,
  readImages,
  readNotice,
  readNumber,
  readOrigin,
  readReport,
  readUnreadable,
} from "./body.ts";
import { type Entries, type EntryKind, Flag, NumberingFlag } from "./entries.ts";
import type { Origin } from "./origin.ts";

const ANY_NUMBERING = Object.values(NumberingFlag).reduce<number>((all, flag) => all | flag, 0);

/** A change's number within its batch. */
export type ChangeId = number;

export interface ChangeBatch {
  /** For loops over every row, where even a view costs too much. */
  readonly entries: Entries;
  at(id: ChangeId): LoggedChange;
}

/** Where a batch keeps the parts of its entries. */
export interface EntryStore {
  readonly entries: Entries;
  shape(entry: number): Shape;
  body(entry: number): ByteReader;
}

export class LoggedChange {
  declare readonly id: ChangeId;
  declare private readonly store: EntryStore;
  declare private readonly entries: Entries;

  constructor(store: EntryStore, id: ChangeId) {
    this.id = id;
    this.store = store;
    this.entries = store.entries;
  }

  /** "empty" is a record that carried nothing, such as a heartbeat. */
  get kind(): EntryKind {
    return this.entries.kind(this.id);
  }

  get isRow(): boolean {
    return this.entries.isRow(this.id);
  }

  /** A row, a DDL, a definition or a load's marker. */
  get takesEffect(): boolean {
    return this.entries.takesEffect(this.id);
  }

  get storedBytes(): number {
    return this.entries.storedBytes(this.id);
  }

  // How it came.

  get arrivalMs(): number {
    return this.entries.arrivalMs(this.id);
  }

  /** Differs from `arrivalMs` for a redriven change without a position, which has nothing else to be ranked by. */
  get firstArrivalMs(): number {
    const { entries, id } = this;
    return this.isRedriven && !entries.has(id, Flag.positioned | Flag.readAt) ? entries.high(id) : this.arrivalMs;
  }

  get opensRecord(): boolean {
    return this.entries.has(this.id, Flag.opensRecord);
  }

  get opensMessage(): boolean {
    return this.entries.has(this.id, Flag.opensMessage);
  }

  get isRedriven(): boolean {
    return this.entries.has(this.id, Flag.redriven);
  }

  /** It was redriven as a record that could not be decoded, and has been decoded anew. */
  get wasUnreadable(): boolean {
    return this.entries.has(this.id, Flag.reread);
  }

  get origin(): Origin {
    return readOrigin(this.store.body(this.id));
  }

  // Where and when the source made it.

  get isSnapshot(): boolean {
    return this.entries.has(this.id, Flag.snapshot);
  }

  /** Set just for a snapshot. */
  get load(): LoadPart | undefined {
    const { entries, id } = this;
    if (!this.isSnapshot) return undefined;
    const readAt = entries.has(id, Flag.readAt) ? new Position(entries.high(id), entries.low(id), 0) : undefined;
    const readMs = entries.transaction(id) || this.commitMs;
    return { role: entries.role(id), readAt, readMs, serial: entries.step(id) || undefined };
  }

  get isSequenced(): boolean {
    return this.entries.has(this.id, Flag.sequenced);
  }

  /** For a sequenced change: it goes out with the next. */
  get isContinued(): boolean {
    return this.entries.has(this.id, Flag.continued);
  }

  get hasPosition(): boolean {
    return this.entries.has(this.id, Flag.positioned);
  }

  get position(): Position | undefined {
    return this.hasPosition ? this.entries.position(this.id) : undefined;
  }

  get hasTso(): boolean {
    return this.entries.has(this.id, Flag.tso);
  }

  /** Its position is its own, and not just its statement's or its transaction's. */
  get isNumbered(): boolean {
    return this.hasPosition && this.entries.step(this.id) >= 0;
  }

  /** TiDB sends each row's net change in no usable order; a binlog sends every step as it was executed. */
  get isNet(): boolean {
    return this.hasTso && !this.isNumbered;
  }

  get transaction(): number | undefined {
    const transaction = this.entries.transaction(this.id);
    return Number.isNaN(transaction) || this.isSnapshot ? undefined : transaction;
  }

  /** 0 where unknown, like `serverId`. */
  get commitMs(): number {
    return this.entries.commitMs(this.id);
  }

  get serverId(): number {
    return this.entries.serverId(this.id);
  }

  // Its numbering.

  get gtid(): Gtid | undefined {
    return this.entries.has(this.id, NumberingFlag.gtid) ? this.entries.transaction(this.id) : undefined;
  }

  get hasPrevious(): boolean {
    return this.entries.has(this.id, NumberingFlag.previous);
  }

  get hasNext(): boolean {
    return this.entries.has(this.id, NumberingFlag.next);
  }

  get tableStep(): number | undefined {
    return this.entries.has(this.id, NumberingFlag.tableStep) ? this.number() : undefined;
  }

  /** Its step counts from the start of its statement, and `sentUs` is set. */
  get isNumberedByStatement(): boolean {
    return this.entries.has(this.id, NumberingFlag.sentUs);
  }

  get sentUs(): number | undefined {
    return this.isNumberedByStatement ? this.number() : undefined;
  }

  // These are for changes that have a position.

  /** Of a TSO, whose counter is `offset`. */
  get tsoMs(): number {
    return this.entries.high(this.id);
  }

  get offset(): number {
    return this.entries.low(this.id);
  }

  get step(): number {
    return this.entries.step(this.id);
  }

  compare(other: LoggedChange): number {
    return this.compareEvents(other) || this.entries.step(this.id) - other.entries.step(other.id);
  }

  /** Leaves steps aside, so that the rows of one binlog event, or of one TSO, are equal. */
  compareEvents({ entries, id }: LoggedChange): number {
    return this.entries.high(this.id) - entries.high(id) || this.entries.low(this.id) - entries.low(id);
  }

  compareWith({ high, low, step }: Position): number {
    const { entries, id } = this;
    return entries.high(id) - high || entries.low(id) - low || entries.step(id) - step;
  }

  // What it says.

  /** For a row, a definition or a load's marker. */
  get shape(): Shape {
    return this.store.shape(this.id);
  }

  /** For a row. */
  images(): Images {
    return readImages(this.store.body(this.id));
  }

  /** Rows with equal images have the same. So do all changes that are not rows. */
  get glance(): number {
    return this.isRow ? glanceAtImages(this.store.body(this.id)) : 0;
  }

  get isErased(): boolean {
    return this.entries.has(this.id, Flag.erased);
  }

  get erasedAs(): number | undefined {
    return this.isErased ? readErasedAs(this.store.body(this.id)) : undefined;
  }

  ddl(): DdlChange {
    return { kind: "ddl", ...readDdl(this.store.body(this.id)), ...this.provenance() };
  }

  report(): Report {
    return { kind: "report", shape: this.shape, ...readReport(this.store.body(this.id)), ...this.provenance() };
  }

  notice(): Notice {
    return { kind: "notice", shape: this.shape, ...readNotice(this.store.body(this.id)), ...this.provenance() };
  }

  unreadable(): Unreadable {
    return readUnreadable(this.store.body(this.id));
  }

  /** As it was handed to the log. */
  decoded(): Change | Unreadable | undefined {
    const { kind } = this;
    switch (kind) {
      case "empty":
        return undefined;
      case "unreadable":
        return this.unreadable();
      case "ddl":
        return this.ddl();
      case "report":
        return this.report();
      case "notice":
        return this.notice();
      case "definition":
      case "load-marker":
        return { kind, shape: this.shape, ...this.provenance() };
      case "watermark":
        return { kind, ...this.provenance(), position: this.position as Position };
      default:
        return { kind, shape: this.shape, ...this.images(), erasedAs: this.erasedAs, ...this.provenance() };
    }
  }

  /** Of its images, or of its statement. */
  hashContent(seed: number): number {
    const { before, after } = readImages(this.store.body(this.id));
    const hash = before ? hashBytes(before.bytes, before.start, before.end, seed) : seed;
    return after ? hashBytes(after.bytes, after.start, after.end, hash) : hash;
  }

  hasSameContent(other: LoggedChange): boolean {
    const [own, others] = [readImages(this.store.body(this.id)), readImages(other.store.body(other.id))];
    return sameRun(own.before, others.before) && sameRun(own.after, others.after);
  }

  private number(): number {
    return readNumber(this.store.body(this.id), this.entries.bodyBytes(this.id));
  }

  private numbering(): Numbering | undefined {
    if (!this.entries.has(this.id, ANY_NUMBERING)) return undefined;
    const { gtid, hasPrevious, hasNext, tableStep, sentUs } = this;
    return { hasGtid: gtid !== undefined, hasPrevious, hasNext, tableStep, sentUs };
  }

  private provenance(): Provenance {
    const { position, hasTso: tso, transaction, commitMs, serverId, isSnapshot: snapshot, load } = this;
    const numbering = this.numbering();
    const sequenced = this.isContinued ? "continued" : this.isSequenced ? "complete" : undefined;
    return { position, tso, transaction, commitMs, serverId, snapshot, load, numbering, sequenced };
  }
}

function sameRun(a: Row | undefined, b: Row | undefined): boolean {
  return a && b ? sameRow(a, b) : a === b;
}
