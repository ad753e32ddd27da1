/** The file sink on a lane, which makes whole files and later copies them. Only the round's own writer names them. */
import pMap from "p-map";
import type { Field } from "../../schema/lake-types.ts";
import type { Encoded, LaneWork } from "../shares.ts";
import type { SinkEnvironment } from "../sink.ts";
import { type CopyJob, copyFile } from "./copying.ts";
import { openFormat } from "./formats.ts";
import type { FileSinkConfig } from "./options.ts";
import type { PlannedFolder, RowLayout, UnnamedFile } from "./plan.ts";
import { raiseIndex } from "./raising.ts";
import { RowFiles } from "./row-files.ts";

type FileLaneWork = LaneWork<readonly Field[] | undefined, readonly UnnamedFile[], CopyJob, void>;

export function fileLaneWork(config: FileSinkConfig, env: SinkEnvironment): FileLaneWork {
  return {
    async beginShare(round, fields) {
      const format = await openFormat(config, round);
      const begun: Omit<Encoded, "piece">[] = [];
      const layout: RowLayout = {
        series: (table, firstTs) => ({
          index: String(begun.push({ table, firstTs }) - 1),
          open: format.builders(table, fields.get(table)),
          nextKey: String,
        }),
      };
      const writer = new RowFiles(layout, config, format);
      return {
        lineWriter: writer.lineWriter,
        row: (event, seq) => writer.row(event, seq),
        drain: async () => writer.spillIfLarge(),
        finish() {
          const made = new Map(writer.finish().map(({ index, files }) => [Number(index), files]));
          return begun.map((series, at) => ({
            ...series,
            piece: (made.get(at) ?? []).map(({ key, parts }) => ({ firstTs: BigInt(key), parts })),
          }));
        },
      };
    },

    async publishShare({ location, queues, concurrency }, round) {
      const store = env.openStore(location);
      const copyInOrder = async (queue: PlannedFolder) => {
        for (const file of queue.files) await copyFile(store, round, file);
        await raiseIndex(store, queue);
      };
      await pMap(queues, copyInOrder, { concurrency });
    },
  };
}
