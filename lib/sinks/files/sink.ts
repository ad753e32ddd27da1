import { dateFolder } from "../lake/layout.ts";
import type { Sink, SinkEnvironment } from "../sink.ts";
import { encodingOf, findFooting, kindOf, requireRepeat } from "./footing.ts";
import { openFormat } from "./formats.ts";
import type { FileSinkConfig } from "./options.ts";
import { type FilePlan, type FileState, FORMAT } from "./plan.ts";
import { publishFiles } from "./publish.ts";
import { ticdcLayout } from "./ticdc-layout.ts";
import { FileWriter } from "./writer.ts";

export function openSink(config: FileSinkConfig, env: SinkEnvironment): Sink<FilePlan, FileState> {
  const { location, protocol, layout: layoutName } = config;
  const store = env.openStore(location);

  return {
    family: "files",
    splitPolicy: { newRowOnly: true, mergesByKey: layoutName === "hive" },
    takesPartialUpdates: layoutName === "ticdc" && (protocol === "canal-json" || protocol === "debezium"),
    buffersRounds: false,

    async beginRound(round) {
      const footing = await findFooting(store, config, round);
      const { state, foundTs, adopted } = footing;
      const today = dateFolder(round.nowMs, config.dateSeparator);
      const date = state && state.date.length === today.length && state.date > today ? state.date : today;
      const format = await openFormat(config, round);
      const layout =
        layoutName === "hive"
          ? await (await import("./hive-layout.ts")).hiveLayout(config, format, round, date, footing, store)
          : ticdcLayout(config, format, round, date, state?.tables);
      const writer = new FileWriter(layout, config, env.runtime.log);
      return {
        row: (event, seq) => writer.row(event, seq),
        ddl: (event) => writer.ddl(event),
        drain: async () => writer.spillIfLarge(),
        async finish(checkpointTs) {
          const folders = writer.finish();
          const { tables, schemas, descriptions } = layout.finish();
          const created = [...schemas, ...folders.flatMap(({ files }) => files)].map(({ key }) => key);
          await requireRepeat(store, footing, created, checkpointTs);
          const witness = (folders[0]?.files[0] ?? schemas[0] ?? descriptions[0])?.key ?? state?.witness;
          return {
            plan: { format: FORMAT, location: state && location, schemas, descriptions, folders },
            state: {
              format: FORMAT, location, kind: kindOf(config), date, witness, tables,
              checkpointTs: String(checkpointTs), encoding: encodingOf(config), foundTs: foundTs?.toString(), adopted },
          };
        },
      };
    },

    async publish(round) {
      const target = round.plan.location ?? location;
      const lake = target === location ? store : env.openStore(target);
      await publishFiles(lake, round, config.workerCount, async (descriptions) => {
        const { publishDescriptions } = await import("./descriptions.ts");
        await publishDescriptions(lake, descriptions, { ...config, location: target }, env.signal);
      });
      return { outcome: "flushed" };
    },

    async close() {},
  };
}
