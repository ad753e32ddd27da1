/** Gathers the binlog's events into transactions, logs those, and keeps the cursor. */
import { Stop } from "../../base/errors.ts";
import type { Storage } from "../../log/log.ts";
import { type TableName, tableId } from "../../schema/table.ts";
import type { BinlogEvent, GtidEvent, QueryEvent, RowsEvent } from "../../sources/mysql/binlog/events.ts";
import { GtidSet } from "../../sources/mysql/binlog/gtid-set.ts";
import { fileNumber, type Place, type Server } from "../../sources/mysql/server.ts";
import { type Captured, isRow } from "../state/captured.ts";
import type { Cursor } from "../state/checkpoint.ts";
import { Parked } from "../state/parked.ts";
import type { Recorder } from "../state/recorder.ts";
import { RowDecoder } from "./row-decoder.ts";
import { type LoggedStatement, SchemaFollower } from "./schema-follower.ts";
import { Transaction } from "./transaction.ts";

const INCIDENT = "The server reported that it has left changes out of its binlog.";
const UNSEEN_XA = "An XA transaction was committed whose rows lie before the binlog that has been read.";
const CONTROL = /^(?:BEGIN$|COMMIT$|ROLLBACK$|(SAVEPOINT|ROLLBACK TO|XA (?:START|END|COMMIT|ROLLBACK)) (.*))/s;

export interface FollowerParts {
  readonly storage: Storage;
  readonly recorder: Recorder;
  readonly server: Server;
  isWanted(table: TableName): boolean;
  /** Told of changes as they are logged, with the place at which their transaction began. */
  onChanges(changes: readonly Captured[], start: Place): void;
  /** Commits the segment, in the middle of a transaction. */
  commit(): Promise<void>;
}

export class Follower {
  readonly schema: SchemaFollower;
  private readonly parts: FollowerParts;
  private readonly rows: RowDecoder;
  private readonly at: Omit<Cursor, "gtids">;
  private gtids: GtidSet | undefined;
  /** The server has GTIDs, and what was read before them is not yet known to be in the set. */
  private learning: GtidSet | undefined;
  private open: Transaction | undefined;
  /** The open transaction has been logged before. */
  private isRepeat = false;
  private file: { readonly name: string; readonly madeMs: number } | undefined;

  constructor(parts: FollowerParts, { gtids, ...at }: Cursor) {
    this.parts = parts;
    this.at = at;
    this.gtids = gtids === undefined ? undefined : GtidSet.parse(gtids);
    this.schema = new SchemaFollower(parts.recorder, parts.server, parts.isWanted);
    this.rows = new RowDecoder(parts.recorder, this.schema, parts.isWanted, parts.storage.runtime.log);
  }

  get cursor(): Cursor {
    return { ...this.at, gtids: this.gtids?.toString() };
  }

  get place(): Place | undefined {
    return this.at.place;
  }

  /** Not until the dump has shown its first file, which may not be the one that the cursor is in. */
  get isBetweenTransactions(): boolean {
    return this.open === undefined && this.file !== undefined;
  }

  /** For GTIDs that have been switched on. Call what it returns once all of `executed` has been read. */
  learnGtids(executed: GtidSet): () => void {
    this.learning = executed;
    return () => {
      this.gtids ??= this.learning;
    };
  }

  /** Most events need no waiting, and give no promise. */
  take(event: BinlogEvent): Promise<void> | undefined {
    const { open } = this;
    if (event.type === "gtid") this.begin(event);
    else if (event.type === "format") this.enterFile(event.file, event.timestampMs);
    else if (event.type === "incident") this.incident(event);
    else if (!open) this.pass(event);
    else if (event.type === "rows") return this.isRepeat ? undefined : this.takeRows(event, open);
    else if (event.type === "query") return this.takeQuery(event, open);
    else if (event.type === "statement-load") return this.takeStatement({ ...event, sqlMode: "", errorCode: 0 }, open);
    else if (event.type === "xid") this.end(open, event);
    else if (event.type === "xa-prepare") return this.prepare(open, event);
    return undefined;
  }

  private begin(event: GtidEvent): void {
    if (this.open) throw unframed(event);
    this.open = new Transaction(event, this.at.partial);
    // A promoted replica can have what was read elsewhere in another order. MariaDB's numbers need not rise.
    this.isRepeat =
      this.parts.server.flavor === "mysql" && event.gtid !== undefined && this.gtids?.has(event.gtid) === true;
  }

  private enterFile(name: string, madeMs: number): void {
    const { place, fileMs } = this.at;
    if (place?.file === name) {
      if (fileMs !== undefined && fileMs !== madeMs) throw new BinlogReplaced();
      this.at.fileMs = madeMs;
    }
    this.file = { name, madeMs };
  }

  /** A dump that began by GTIDs is at no certain place until it has skipped what it was told to. */
  private pass(event: BinlogEvent): void {
    if (event.type === "rows" || event.type === "query" || event.type === "statement-load") throw unframed(event);
    const { place } = this.at;
    const isOnward = place && (event.file !== place.file || event.end > place.offset);
    if (isOnward || (!place && event.type === "heartbeat")) this.moveTo(event);
  }

  private incident(event: BinlogEvent): void {
    const notices = this.schema.doubtAll(INCIDENT);
    const { open } = this;
    if (open) for (const notice of notices) open.addOther(notice);
    else
      this.parts.recorder.add(notices, { commitMs: event.timestampMs, serverId: event.serverId, snapshot: false }, "");
    if (!open) this.moveTo(event);
    else if (!open.isBegun) this.end(open, event);
  }

  private takeRows(event: RowsEvent, open: Transaction): Promise<void> | undefined {
    if (open.isFull && this.rows.yieldsRows(event, open))
      return this.cut(open).then(() => this.rows.decode(event, open));
    this.rows.decode(event, open);
    return undefined;
  }

  private takeQuery(event: QueryEvent, open: Transaction): Promise<void> | undefined {
    const [control, verb = control, rest = ""] = CONTROL.exec(event.sql) ?? [];
    if (verb === "BEGIN" || verb === "XA START") open.isBegun = true;
    if (verb === "XA START") open.parked ??= new Parked();
    else if (verb === "SAVEPOINT") open.setSavepoint(rest);
    else if (verb === "ROLLBACK TO" || verb === "ROLLBACK") open.rollBack(rest || undefined);
    else if (verb === "XA COMMIT" || verb === "XA ROLLBACK")
      return this.settle(open, event, rest, verb === "XA COMMIT");
    else if (!verb) return this.takeAlter(event, open).then(() => (open.isBegun ? undefined : this.end(open, event)));
    if (verb === "COMMIT" || verb === "ROLLBACK") this.end(open, event);
    return undefined;
  }

  private async takeAlter(event: QueryEvent, open: Transaction): Promise<void> {
    if (event.alterPhase === undefined || event.alterPhase === "commit") await this.takeStatement(event, open);
  }

  private async takeStatement(statement: LoggedStatement, open: Transaction): Promise<void> {
    if (!this.isRepeat) for (const change of await this.schema.follow(statement)) open.addOther(change);
  }

  private async prepare(open: Transaction, event: BinlogEvent & { type: "xa-prepare" }): Promise<void> {
    const { agenda } = this.parts.recorder;
    const parked = open.parked ?? new Parked();
    parked.add(open.finish());
    const rest = new Transaction(open.opening, this.at.partial);
    rest.parked = undefined;
    this.open = rest;
    if (!this.isRepeat) agenda.prepared.set(xidKey(event.xid), parked);
    agenda.revision++;
    if (event.onePhase) await this.settle(rest, event, event.xid, true);
    else this.end(rest, event);
  }

  private async settle(open: Transaction, event: BinlogEvent, xid: string, commits: boolean): Promise<void> {
    const { recorder, storage } = this.parts;
    const parked = this.isRepeat ? new Parked() : recorder.agenda.prepared.get(xidKey(xid));
    if (commits && !parked) for (const notice of this.schema.doubtAll(UNSEEN_XA)) open.addOther(notice);
    for await (const changes of commits && parked ? parked.read(storage) : []) {
      for (const change of changes) {
        if (change.kind === "notice") open.addOther(change);
        else {
          if (open.isFull) await this.cut(open);
          open.add(isRow(change) ? tableId(change.shape.database, change.shape.table) : "", change);
        }
      }
    }
    if (!this.isRepeat && recorder.agenda.prepared.delete(xidKey(xid))) recorder.agenda.revision++;
    this.end(open, event);
  }

  private async cut(open: Transaction): Promise<void> {
    const { recorder, storage, commit } = this.parts;
    if (open.parked) {
      open.parked.add(open.cut());
      return open.parked.store(storage, recorder.segment);
    }
    this.log(open, open.cut(), open.opening.timestampMs, "continued");
    this.at.partial = open.progress;
    await commit();
  }

  private end(open: Transaction, event: BinlogEvent): void {
    const { gtid } = open.opening;
    this.log(open, open.finish(), event.timestampMs, "complete");
    if (open.isPartlyLogged) this.at.partial = undefined;
    if (gtid === undefined) this.gtids = this.learning = undefined;
    else (this.gtids ?? this.learning)?.add(gtid);
    this.at.commitMs = open.opening.commitMs ?? event.timestampMs;
    this.open = undefined;
    this.moveTo(event);
  }

  private log(
    { opening, start }: Transaction,
    changes: readonly Captured[],
    timestampMs: number,
    ending: "continued" | "complete",
  ) {
    if (changes.length === 0) return;
    const stamp = { commitMs: opening.commitMs ?? timestampMs, serverId: opening.serverId, snapshot: false };
    this.parts.recorder.add(changes, stamp, `${fileNumber(start.file)}:${start.offset}`, ending);
    this.parts.onChanges(changes, start);
  }

  private moveTo({ file, end }: BinlogEvent): void {
    if (this.file?.name === file) this.at.fileMs = this.file.madeMs;
    else if (this.at.place?.file !== file) this.at.fileMs = undefined;
    this.at.place = { file, offset: end };
  }
}

/** The file that was being read is not the one that now has its name. */
export class BinlogReplaced extends Error {}

function xidKey(xid: string): string {
  return xid.replace(/\s+ONE PHASE\s*$/i, "").toLowerCase();
}

function unframed({ type, file, start }: BinlogEvent): Stop {
  return new Stop(
    "source-refused",
    `The binlog has a ${type} event at ${file}:${start}, where Tailrace expects none.`,
    "Please report this. To go on from the present, run `tailrace reload --new-source`.",
  );
}
