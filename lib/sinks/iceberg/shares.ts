/** The Iceberg sink on a lane, which packs changes and later makes and merges data files. It never meets the catalog. */
import type { DataFile } from "../../iceberg/data-file.ts";
import { type FileIO, fileIO } from "../../iceberg/file-io.ts";
import type { TableVersion } from "../../schema/events.ts";
import type { LaneWork } from "../shares.ts";
import type { SinkEnvironment } from "../sink.ts";
import {
  ChangeParts,
  lineWriterOf,
  spillIfLarge,
  type TableChanges,
  type TablePiece,
  writeEvent,
} from "./encode/change-parts.ts";
import { changeOf } from "./encode/changes-of.ts";
import type { IcebergSinkConfig } from "./options.ts";
import { type CompactionJob, compactionShare } from "./publish/compaction-share.ts";
import { type NetAnswer, type NetJob, netShare } from "./publish/net-share.ts";

type IcebergLaneWork = LaneWork<undefined, TablePiece, NetJob | CompactionJob, NetAnswer | DataFile[]>;

export function icebergLaneWork(config: IcebergSinkConfig, env: SinkEnvironment): IcebergLaneWork {
  let io: FileIO | undefined;
  return {
    async beginShare(round) {
      const tables = new Map<TableVersion, TableChanges & { readonly firstTs: bigint }>();
      const changesOf = (table: TableVersion, firstTs: bigint) => tables.get(table) ?? begin(table, firstTs);
      function begin(table: TableVersion, firstTs: bigint): TableChanges {
        const [rows, history] = [new ChangeParts(round), config.history ? new ChangeParts(round) : undefined];
        tables.set(table, { rows, history, firstTs });
        return { rows, history };
      }
      return {
        lineWriter: lineWriterOf(config, changesOf),
        row(event, seq) {
          const change = changeOf(event);
          writeEvent(changesOf(event.table, event.transaction.commitTs), event, change, seq);
        },
        drain: async () =>
          spillIfLarge([...tables.values()].flatMap(({ rows, history }) => (history ? [rows, history] : rows))),
        finish: () =>
          [...tables].map(([table, { rows, history, firstTs }]) => ({
            table,
            firstTs,
            piece: { rows: rows.finish(), history: history?.finish() },
          })),
      };
    },

    publishShare(job, round) {
      io ??= fileIO(env.openStore, config.location);
      return "merged" in job ? compactionShare(job, round, io, env.runtime) : netShare(job, round, io, env.runtime);
    },
  };
}
