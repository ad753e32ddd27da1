import type { Command } from "commander";
import { DEFAULT_SOURCE_NAME, withSource } from "../../model/channel.ts";
import { tsoMs } from "../../model/position.ts";
import { sourceStatus } from "../../ops/source-status.ts";
import { type ChangefeedStatus, statusOf } from "../../ops/status.ts";
import { describeSource } from "../capture-status.ts";
import { type DeploymentFlags, findDeployment, withDeploymentOptions } from "../deployment.ts";
import { describeRequest } from "../erasures.ts";
import { print } from "../runtime.ts";
import { describeDoubts, STALE_EXIT_CODE } from "../stale.ts";
import { figure, inSeconds, textTable } from "../tables.ts";

export function register(program: Command): void {
  withDeploymentOptions(
    program.command("status").description("show each source's and changefeed's state, lag and counts"),
  )
    .option("--json", "print it as JSON")
    .option("--fail-on-stale", "exit with 4 if a table is stale")
    .action(status);
}

async function status(flags: DeploymentFlags & { json?: boolean; failOnStale?: boolean }): Promise<void> {
  const { storage, changefeeds, sources: deployed } = await findDeployment(flags);
  const known = await statusOf(storage);
  const all = changefeeds.map(
    (id) => known.find((status) => status.id === id) ?? { id, state: "not-started" as const },
  );
  const read = deployed.filter((source) => source.changefeeds.some((id) => changefeeds.includes(id)));
  const sources = await Promise.all(read.map((source) => sourceStatus(storage, source)));
  if (flags.json) {
    print(
      JSON.stringify({
        changefeeds: all.map((one) => (one.state === "not-started" ? one : forPrograms(one))),
        source: sources.find(({ name, storedAt, stop }) => name === DEFAULT_SOURCE_NAME && (storedAt || stop)),
        sources,
      }),
    );
  } else {
    const isNamed = deployed.some(({ name }) => name !== DEFAULT_SOURCE_NAME);
    const paragraphs = [
      ...sources.filter(({ kind }) => kind).map((source) => describeSource(source, isNamed)),
      ...all.map((one) => (one.state === "not-started" ? `${one.id}: has not run yet` : describe(one))),
    ];
    print(paragraphs.join("\n\n"));
  }
  if (sources.some(({ stop }) => stop) || all.some(({ state }) => state === "stopped")) process.exitCode = 1;
  else if (flags.failOnStale && all.some((one) => "stale" in one && one.stale.length > 0))
    process.exitCode = STALE_EXIT_CODE;
}

function forPrograms(status: ChangefeedStatus) {
  const { id, state, stop, checkpointTs, flushedTs, thresholdTs, lagMs, enqueued, flushed, counts, bySource } = status;
  const shards = bySource.flatMap(({ name, shards }) =>
    shards.map((shard) => (name === DEFAULT_SOURCE_NAME ? shard : { ...shard, source: name })),
  );
  const progress = { checkpointTs, flushedTs, thresholdTs, lagMs, enqueued, flushed, counts, shards };
  const erasures = status.erasures.map(({ table, requestedMs, changefeeds }) => ({
    table: `${table.database}.${table.name}`,
    requestedMs,
    stage: changefeeds[id]?.stage ?? "pending",
    ...changefeeds[id]?.outcome,
  }));
  return {
    id,
    state,
    stop,
    ...progress,
    sources: bySource.map(({ name, lagMs, reachedAt }) => ({ name, lagMs, reachedAt })),
    ...(erasures.length > 0 && { erasures }),
    discarded: status.discarded,
    stale: status.stale,
    warning: status.warning,
  };
}

function describe(status: ChangefeedStatus): string {
  const { id, state, stop, counts, bySource } = status;
  const time = (ms: number | undefined) => (ms ? new Date(ms).toISOString() : "-");
  const moment = (ts: string) => (ts === "0" ? "none yet" : `${ts} (${time(tsoMs(BigInt(ts)))})`);
  const facts = [
    ...(stop ? [["reason", `${stop.code}: ${stop.message}`]] : []),
    ["lag", inSeconds(status.lagMs)],
    ["checkpoint", moment(status.checkpointTs)],
    ["threshold", moment(status.thresholdTs)],
    ["rounds", `${figure(status.enqueued)} enqueued, ${figure(status.flushed)} flushed`],
    [
      "counts",
      Object.entries(counts)
        .map(([name, count]) => `${figure(count)} ${name}`)
        .join(", "),
    ],
    ...(status.discarded ? [["discarded", `${figure(status.discarded)} of the filtered, from quarantine`]] : []),
  ];
  const progress = bySource.flatMap(({ name, shards }) =>
    shards.map((shard) => [
      withSource(name, shard.id),
      shard.logged,
      shard.passed,
      time(shard.lastArrivalMs),
      time(shard.waitingSinceMs),
      shard.sequence ?? "-",
    ]),
  );
  const table = textTable(["shard", "segments", "passed", "last arrival", "waiting since", "sequence"], progress);
  const lags = bySource.map(({ name, lagMs, reachedAt }) => [name, inSeconds(lagMs), reachedAt ?? "-"]);
  const tables = lags.length > 1 ? [textTable(["source", "lag", "reached"], lags), table] : [table];
  return [
    `${id}: ${state}`,
    ...facts.map(([name = "", value]) => `  ${name.padEnd(12)}${value}`),
    ...describeDoubts(status, status.stale).map((line) => `  ${line}`),
    ...status.erasures.flatMap((request) => describeRequest(request, id)).map((line) => `  ${line}`),
    ...tables.flatMap((text) => ["", text.replace(/^/gm, "  ")]),
  ].join("\n");
}
