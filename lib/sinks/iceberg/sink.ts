import { requireFormat } from "../../base/errors.ts";
import type { Catalog } from "../../iceberg/catalogs/catalog.ts";
import { openCatalog } from "../../iceberg/catalogs/open.ts";
import type { Bookmark, Sink, SinkEnvironment } from "../sink.ts";
import { firstState, ownTables } from "./encode/adoption.ts";
import { hasMoved, isDueForVisit } from "./encode/planner.ts";
import { IcebergWriter } from "./encode/writer.ts";
import type { IcebergSinkConfig } from "./options.ts";
import { FORMAT, type IcebergPlan, type IcebergState } from "./plan.ts";
import type { IcebergMark } from "./publish/progress.ts";
import { publishRound } from "./publish/publish.ts";
import { icebergLaneWork } from "./shares.ts";

export function openSink(config: IcebergSinkConfig, env: SinkEnvironment): Sink<IcebergPlan, IcebergState> {
  const { changefeed, runtime } = env;
  let opened: Catalog | undefined;
  const catalog = async () => (opened ??= await openCatalog(config.catalog, env));

  return {
    family: "iceberg",
    splitPolicy: {},
    takesPartialUpdates: true,
    buffersRounds: false,
    laneWork: icebergLaneWork(config, env),
    encodesAhead: true,

    wantsRound: (state, nowMs) =>
      hasMoved(state, config) || state.tables.some((table) => isDueForVisit(table, config, nowMs)),

    hasTables: async () => (await ownTables(await catalog(), changefeed)).length > 0,

    async beginRound(round) {
      const { state, followsOtherSink } = round;
      const replayFromTs = followsOtherSink ? undefined : round.replayFromTs;
      if (state) requireFormat("The state of the Iceberg sink", state.format, FORMAT);
      const known = state ?? (await firstState(await catalog(), config.catalog, { changefeed, replayFromTs }));
      const writer = new IcebergWriter(config, round, known, runtime.uniqueId());
      // A replay says again which of the earlier marks it keeps.
      if (!state) writer.stale([]);
      return writer;
    },

    async publish(round, _thresholdTs, bookmark: Bookmark<IcebergMark>) {
      return publishRound(round, bookmark, { catalog: await catalog(), config, runtime });
    },

    async close() {},
  };
}
