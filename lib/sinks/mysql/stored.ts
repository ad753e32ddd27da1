/**
 * Whole, unsplit transactions in a stored round. Its blocks are runs of entries, each opened by a tag:
 *
 *     0 transaction   commit-ts (8, little-endian) | flags
 *     1 DDL           its place in the plan
 *     2, 3, 4 row     table's place in the plan | flags | old image | new image
 *     5 load          its place in the plan
 */
import { ByteReader } from "../../base/bytes.ts";
import { requireFormat } from "../../base/errors.ts";
import { readRow } from "../../model/row-bytes.ts";
import {
  type RowEvent,
  type TableDdl,
  type TableVersion,
  type Transaction,
  tableVersion,
} from "../../schema/events.ts";
import type { Table } from "../../schema/table.ts";
import { readAhead } from "../read-ahead.ts";
import type { Part, StoredRound } from "../sink.ts";
import type { LoadStep, Step } from "./feed.ts";

export const FORMAT = 1;
/** Of a round with a load, which a release that knows only the first would misread. */
export const FORMAT_WITH_LOADS = 2;
/** The same for a round that loads or edits single shards of a merged table. */
export const FORMAT_WITH_SHARDS = 3;
export const [TRANSACTION, DDL, FIRST_ROW, LOAD] = [0, 1, 2, 5];
export const TransactionFlag = { net: 1, snapshot: 2, late: 4 } as const;
export const RowFlag = { partial: 1, split: 2 } as const;
export const KINDS = ["insert", "update", "delete"] as const;
/** The marks of a changefeed's feed: the last commit-ts applied, and the round that held it. */
export const APPLIED = "commit-ts";
export const ROUND = "round";
/** A whole block's events would outlive the young generation while the server works. */
const GROUP_BYTES = 32 << 10;

export interface MysqlPlan {
  readonly format: number;
  /** The checkpoint of the round before. */
  readonly afterTs: string;
  /** The last commit-ts that a replica has had before this round, and after it. Release 0.1 stored neither. */
  readonly followsTs?: string | undefined;
  readonly lastTs?: string | undefined;
  readonly tables: readonly Table[];
  readonly ddls: readonly (TableDdl & { readonly commitTs: string })[];
  readonly loads?: readonly (Omit<LoadStep["load"], "commitTs"> & { readonly commitTs: string })[];
  readonly blocks: readonly Part[];
}

export interface MysqlState {
  readonly format: number;
  readonly checkpointTs: string;
  /** It is below the checkpoint where the last transactions were filtered out. */
  readonly lastTs?: string | undefined;
}

/** The round's steps above a commit-ts, in groups. */
export async function* stepsOf(
  round: Pick<StoredRound<MysqlPlan>, "plan" | "read" | "number">,
  appliedTs: bigint,
): AsyncGenerator<Step[]> {
  const { format, tables, ddls, loads = [], blocks, lastTs } = round.plan;
  if (format !== FORMAT) requireFormat(`Round ${round.number}`, format, FORMAT_WITH_SHARDS);
  if (lastTs !== undefined && BigInt(lastTs) <= appliedTs) return;
  const number = String(round.number);
  const marksAt = (commitTs: bigint) => new Map<string, string>().set(APPLIED, String(commitTs)).set(ROUND, number);
  const versions = tables.map((table) => tableVersion(table, 0n));
  let transaction: Transaction | undefined;
  let rows: RowEvent[] = [];
  let steps: Step[] = [];

  function hand(ends: boolean): void {
    if (transaction && transaction.commitTs > appliedTs) {
      steps.push({ transaction, rows, marks: ends ? marksAt(transaction.commitTs) : undefined });
    }
    rows = [];
    if (ends) transaction = undefined;
  }

  function readGroup(reader: ByteReader): void {
    const end = Math.min(reader.offset + GROUP_BYTES, reader.bytes.length);
    while (reader.offset < end) {
      const tag = reader.byte();
      if (tag < FIRST_ROW || tag === LOAD) hand(true);
      if (tag === TRANSACTION) {
        const commitTs = reader.bytes.readBigUInt64LE(reader.skip(8));
        const flags = reader.byte();
        const { net, snapshot, late } = TransactionFlag;
        transaction = { commitTs, net: (flags & net) > 0, snapshot: (flags & snapshot) > 0, late: (flags & late) > 0 };
      } else if (tag === DDL) {
        const ddl = ddls[reader.varint()] as MysqlPlan["ddls"][number];
        const commitTs = BigInt(ddl.commitTs);
        if (commitTs > appliedTs) steps.push({ ddl: { ...ddl, commitTs }, marks: marksAt(commitTs) });
      } else if (tag === LOAD) {
        const load = loads[reader.varint()] as (typeof loads)[number];
        const commitTs = BigInt(load.commitTs);
        if (commitTs > appliedTs) steps.push({ load: { ...load, commitTs }, marks: marksAt(commitTs) });
      } else {
        const kind = KINDS[tag - FIRST_ROW] as RowEvent["kind"];
        const table = versions[reader.varint()] as TableVersion;
        const flags = reader.byte();
        const before = readRow(reader);
        const after = readRow(reader);
        rows.push({
          kind,
          table,
          transaction: transaction as Transaction,
          before,
          after,
          partial: (flags & RowFlag.partial) > 0,
          split: (flags & RowFlag.split) > 0,
        });
      }
    }
  }

  let blocksLeft = blocks.length;
  for await (const block of readAhead(round, blocks)) {
    blocksLeft--;
    for (const reader = new ByteReader(block); reader.offset < block.length; steps = []) {
      readGroup(reader);
      hand(blocksLeft === 0 && reader.offset === block.length);
      yield steps;
    }
  }
}
