/** Canal-JSON in TiCDC's dialect. Given the same clock reading, the same event always gives the same bytes. */

import { tsoMs } from "../../model/position.ts";
import { DdlType } from "../../schema/events.ts";
import type { Message, MessageCodec } from "../codec.ts";
import { loadJson } from "../load.ts";
import type { CanalJsonOptions } from "./options.ts";
import { CanalRowEncoder } from "./rows.ts";

const DDL_KINDS: Record<string, readonly DdlType[]> = {
  CREATE: [DdlType.createTable],
  ERASE: [DdlType.dropTable],
  TRUNCATE: [DdlType.truncateTable],
  RENAME: [DdlType.renameTable],
  CINDEX: [DdlType.addIndex, DdlType.addPrimaryKey, DdlType.addForeignKey],
  DINDEX: [DdlType.dropIndex, DdlType.dropPrimaryKey, DdlType.dropForeignKey],
  ALTER: [
    DdlType.addColumn,
    DdlType.dropColumn,
    DdlType.modifyColumn,
    DdlType.setDefault,
    DdlType.tableComment,
    DdlType.tableCharset,
    DdlType.rebaseAutoId,
    DdlType.renameIndex,
    DdlType.indexVisibility,
    DdlType.multiChange,
    DdlType.addPartition,
    DdlType.dropPartition,
    DdlType.truncatePartition,
    DdlType.reorganizePartition,
    DdlType.partitionBy,
    DdlType.removePartitioning,
  ],
};

interface Notice {
  readonly database: string;
  readonly table: string;
  readonly isDdl: boolean;
  readonly type: string;
  readonly sql: string;
}

export function canalJsonCodec(options: CanalJsonOptions, nowMs: number): MessageCodec {
  const ts = Math.floor(nowMs);
  const notice = ({ database, table, isDdl, type, sql }: Notice, tsName: string, tso: bigint): Message => {
    const head = { id: 0, database, table, pkNames: null, isDdl, type, es: tsoMs(tso), ts, sql };
    const json = JSON.stringify({ ...head, sqlType: null, mysqlType: null, data: null, old: null });
    return { value: options.tidbExtension ? `${json.slice(0, -1)},"_tidb":{"${tsName}":${tso}}}` : json };
  };

  return {
    forTable: (table) => new CanalRowEncoder(table, options, ts),
    ddl({ type, subject, sql, commitTs }) {
      const kind = Object.keys(DDL_KINDS).find((name) => DDL_KINDS[name]?.includes(type)) ?? "QUERY";
      const { database, name: table } = subject;
      return notice({ database, table, isDdl: true, type: kind, sql }, "commitTs", commitTs);
    },
    watermark(checkpointTs, load) {
      if (!options.tidbExtension) return undefined;
      const watermark = { database: "", table: "", isDdl: false, type: "TIDB_WATERMARK", sql: "" };
      const { value } = notice(watermark, "watermarkTs", checkpointTs);
      return { value: load ? `${value.slice(0, -1)},"load":${loadJson(load)}}` : value };
    },
  };
}
