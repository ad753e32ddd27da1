/** Writes a round's blocks as stored.ts describes them. */
import { ByteWriter } from "../../base/bytes.ts";
import { writeRow } from "../../model/row-bytes.ts";
import type { DdlEvent, LoadEvent, RowEvent, TableVersion, Transaction } from "../../schema/events.ts";
import type { NewRound, Part, RoundWriter } from "../sink.ts";
import { kernelRows } from "./kernel-rows.ts";
import {
  DDL,
  FIRST_ROW,
  FORMAT,
  FORMAT_WITH_LOADS,
  FORMAT_WITH_SHARDS,
  KINDS,
  LOAD,
  type MysqlPlan,
  type MysqlState,
  RowFlag,
  TRANSACTION,
  TransactionFlag,
} from "./stored.ts";

const BLOCK_BYTES = 1 << 20;

export class TransactionWriter implements RoundWriter<MysqlPlan, MysqlState> {
  readonly lineWriter = kernelRows((event) => this.row(event));
  private readonly round: NewRound<MysqlState>;
  private readonly tables = new Map<TableVersion, number>();
  private readonly ddls: MysqlPlan["ddls"][number][] = [];
  private readonly loads: NonNullable<MysqlPlan["loads"]>[number][] = [];
  private readonly blocks: Part[] = [];
  private lastTs: bigint | string | undefined;
  private out = new ByteWriter();
  private open: Transaction | undefined;
  /** The delete half of a key change that its producer split, until the insert half has come. */
  private removal: RowEvent | undefined;

  constructor(round: NewRound<MysqlState>) {
    this.round = round;
    this.lastTs = round.state?.lastTs;
  }

  row(event: RowEvent): void {
    const { removal } = this;
    // Made whole again, it is an update that the replica's foreign keys can follow.
    if (
      event.split &&
      event.kind === "insert" &&
      removal?.transaction === event.transaction &&
      removal.table === event.table &&
      !event.transaction.late
    ) {
      this.write({ ...event, kind: "update", before: removal.before, split: false });
      this.removal = undefined;
      return;
    }
    this.writeRemoval();
    if (event.split && event.kind === "delete") this.removal = event;
    else this.write(event);
  }

  ddl({ type, subject, sql, renamedFrom, shard, before, after, commitTs }: DdlEvent): void {
    const change = shard ? { shard } : { before, after };
    const ddl = { type, subject, sql, renamedFrom, ...change, commitTs: String(commitTs) };
    this.refer(DDL, this.ddls.push(ddl) - 1, commitTs);
  }

  load({ phase, table: { database, name }, commitTs, endless, shard }: LoadEvent): void {
    const load = { phase, endless, shard, table: { database, name }, commitTs: String(commitTs) };
    this.refer(LOAD, this.loads.push(load) - 1, commitTs);
  }

  async finish(checkpointTs: bigint) {
    const { round, ddls, loads, blocks } = this;
    this.writeRemoval();
    if (this.out.length > 0) blocks.push(round.addPart(this.out.view()));
    const hasShards = [...ddls, ...loads].some(({ shard }) => shard !== undefined);
    const plan = {
      format: hasShards ? FORMAT_WITH_SHARDS : loads.length > 0 ? FORMAT_WITH_LOADS : FORMAT,
      afterTs: round.state?.checkpointTs ?? "0",
      followsTs: round.state?.lastTs,
      lastTs: this.lastTs?.toString(),
      tables: [...this.tables.keys()].map(({ table }) => table),
      ddls,
      ...(loads.length > 0 && { loads }),
      blocks,
    };
    return { plan, state: { format: FORMAT, checkpointTs: String(checkpointTs), lastTs: plan.lastTs } };
  }

  /** To what the plan holds. */
  private refer(tag: number, place: number, commitTs: bigint): void {
    this.writeRemoval();
    this.out.byte(tag);
    this.out.varint(place);
    this.lastTs = commitTs;
  }

  private writeRemoval(): void {
    if (this.removal) this.write(this.removal);
    this.removal = undefined;
  }

  private write({ kind, table, transaction, before, after, partial, split }: RowEvent): void {
    const { out, tables } = this;
    if (transaction !== this.open) this.begin(transaction);
    out.byte(FIRST_ROW + KINDS.indexOf(kind));
    out.varint(tables.get(table) ?? tables.set(table, tables.size).size - 1);
    out.byte((partial ? RowFlag.partial : 0) | (split ? RowFlag.split : 0));
    writeRow(out, before);
    writeRow(out, after);
    if (out.length < BLOCK_BYTES) return;
    this.blocks.push(this.round.addPart(out.view()));
    this.out = new ByteWriter(BLOCK_BYTES + BLOCK_BYTES / 16);
  }

  private begin(transaction: Transaction): void {
    const { out } = this;
    this.open = transaction;
    this.lastTs = transaction.commitTs;
    out.byte(TRANSACTION);
    out.reserve(8);
    out.words.setBigUint64(out.length, transaction.commitTs, true);
    out.length += 8;
    const { net, snapshot, late } = TransactionFlag;
    out.byte((transaction.net ? net : 0) | (transaction.snapshot ? snapshot : 0) | (transaction.late ? late : 0));
  }
}
