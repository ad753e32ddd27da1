import { dateFolder } from "../lake/layout.ts";
import type { Bookmark, Sink, SinkEnvironment } from "../sink.ts";
import type { FileMark } from "./checklist.ts";
import { FileRound } from "./file-round.ts";
import { findFooting, isLake } from "./footing.ts";
import { openFormat } from "./formats.ts";
import type { FileSinkConfig } from "./options.ts";
import type { FilePlan, FileState } from "./plan.ts";
import { publishFiles } from "./publish.ts";
import { fileLaneWork } from "./shares.ts";
import { ticdcLayout } from "./ticdc-layout.ts";

/** When Snappy's WebAssembly first takes memory, V8 throws away all the code that it has optimized so far. */
export async function preload({ protocol }: FileSinkConfig): Promise<void> {
  if (protocol === "parquet") await import("../../codecs/parquet/file.ts");
}

export function openSink(config: FileSinkConfig, env: SinkEnvironment): Sink<FilePlan, FileState> {
  const { location, protocol, layout: layoutName } = config;
  const store = env.openStore(location);

  return {
    family: "files",
    splitPolicy: { newRowOnly: true, mergesByKey: layoutName === "hive" },
    takesPartialUpdates: layoutName === "ticdc" && (protocol === "canal-json" || protocol === "debezium"),
    buffersRounds: false,
    laneWork: fileLaneWork(config, env),

    wantsRound: (state) => state.location !== config.location,
    hasTables: () => isLake(store),
    async beginRound(round) {
      const footing = await findFooting(store, config, round);
      const { state } = footing;
      const today = dateFolder(round.nowMs, config.dateSeparator);
      const date = state && state.date.length === today.length && state.date > today ? state.date : today;
      const format = await openFormat(config, round);
      const layout =
        layoutName === "hive"
          ? await (await import("./hive-layout.ts")).hiveLayout(config, format, round, date, footing, store)
          : ticdcLayout(config, format, round, date, state?.tables);
      return new FileRound({ config, store, round, footing, date, format, layout, log: env.runtime.log });
    },

    async publish(round, _thresholdTs, bookmark: Bookmark<FileMark>) {
      const target = round.plan.location ?? location;
      const lake = target === location ? store : env.openStore(target);
      const settings = { ...config, location: target };
      return publishFiles(lake, round, settings, bookmark, async (descriptions) => {
        const { publishDescriptions } = await import("./descriptions.ts");
        await publishDescriptions(lake, descriptions, settings, env.signal);
      });
    },

    async close() {},
  };
}
