import { requireFormat, Stop } from "../../base/errors.ts";
import { dateFolder, METADATA_KEY, parseMetadata } from "../lake/layout.ts";
import type { NewRound, Sink, SinkEnvironment } from "../sink.ts";
import { extensionOf, openFormat } from "./formats.ts";
import type { FileSinkConfig } from "./options.ts";
import { type FilePlan, type FileState, FORMAT } from "./plan.ts";
import { publishFiles } from "./publish.ts";
import { ticdcLayout } from "./ticdc-layout.ts";
import { FileWriter } from "./writer.ts";

export function openSink(config: FileSinkConfig, env: SinkEnvironment): Sink<FilePlan, FileState> {
  const { location, protocol, layout: layoutName } = config;
  const store = env.openStore(location);
  const kind = `${protocol} in the ${layoutName} layout, as .${extensionOf(config)}`;

  /** The state to go on from; none for a lake that this changefeed has not written to. */
  async function lakeState({ state, replayFromTs }: NewRound<FileState>): Promise<FileState | undefined> {
    if (state) requireFormat("The state of the file sink", state.format, FORMAT);
    if (state?.witness && (state.location === location || (await store.get(state.witness)))) {
      if (state.kind === kind) return state;
      throw new Stop(
        "sink-conflict",
        `The lake holds ${state.kind}, and the sink is now ${kind}.`,
        "Give it a new prefix.",
      );
    }
    const metadata = replayFromTs === undefined ? undefined : await store.get(METADATA_KEY);
    if (metadata && (parseMetadata(metadata) ?? 0n) >= (replayFromTs as bigint)) {
      throw new Stop(
        "sink-conflict",
        "The lake already holds changes that this replay would write again.",
        "Give the sink a new prefix, and resume.",
      );
    }
    return undefined;
  }

  return {
    family: "files",
    splitPolicy: { newRowOnly: true, mergesByKey: layoutName === "hive" },
    takesPartialUpdates: layoutName === "ticdc" && (protocol === "canal-json" || protocol === "debezium"),
    buffersRounds: false,

    async beginRound(round) {
      const state = await lakeState(round);
      const today = dateFolder(round.nowMs, config.dateSeparator);
      const date = state && state.date.length === today.length && state.date > today ? state.date : today;
      const format = await openFormat(config, round);
      const layout =
        layoutName === "hive"
          ? await (await import("./hive-layout.ts")).hiveLayout(config, format, round, date, state?.tables, store)
          : ticdcLayout(config, format, round, date, state?.tables);
      const writer = new FileWriter(layout, config.fileSizeBytes);
      return {
        row: (event, seq) => writer.row(event, seq),
        ddl: (event) => writer.ddl(event),
        drain: async () => writer.spillIfLarge(),
        async finish() {
          const folders = writer.finish();
          const { tables, schemas, descriptions } = layout.finish();
          const witness = (folders[0]?.files[0] ?? schemas[0] ?? descriptions[0])?.key ?? state?.witness;
          return {
            plan: { format: FORMAT, location: state && location, schemas, descriptions, folders },
            state: { format: FORMAT, location, kind, date, witness, tables },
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
