import type { Command } from "commander";
import { isMysqlUri } from "../../config/mysql.ts";
import { refuse } from "../../config/refuse.ts";
import { listQuarantine } from "../../delivery/quarantine.ts";
import type { Storage } from "../../log/log.ts";
import { staleTablesOf } from "../../ops/stale.ts";
import { WHICH_SOURCE } from "../../setup/load.ts";
import { memoryItems } from "../../stores/memory.ts";
import { totalBytes } from "../input.ts";
import { localStorage } from "../local-state.ts";
import {
  configOption,
  configureRun,
  fromOption,
  type SourceFlags,
  schemaOption,
  sourceNameOption,
  tso,
  wholeNumber,
} from "../options.ts";
import { progressBar } from "../progress.ts";
import { type Job, runJob } from "../run/job.ts";
import type { FeedJob, JobResult } from "../run/local-feed.ts";
import { print, say } from "../runtime.ts";
import { scratchFolder } from "../scratch.ts";
import { describeDoubts, STALE_EXIT_CODE } from "../stale.ts";
import { counted, figure, textTable } from "../tables.ts";

const SHOWN_TABLES = 30;
const SHOWN_REASONS = 5;
const NO_INPUT = "missing required argument: a MySQL address, files of records, or - for standard input.";

interface Flags extends SourceFlags {
  readonly sinkUri?: string;
  readonly state?: string;
  readonly follow?: boolean;
  readonly shards: number;
  readonly batchSize: number;
  readonly thresholdTs?: bigint;
  readonly json?: boolean;
  readonly failOnStale?: boolean;
}

export function register(program: Command): void {
  program
    .command("run")
    .description("deliver a MySQL server's tables, or files of producer records, to a sink, with no AWS account")
    .argument(
      "[input...]",
      "mysql://user@host:3306/, files of records, or - for standard input (default: the uri of each source in --config)",
    )
    .option("--sink-uri <uri>", "such as file:///lake?protocol=csv (default: the sink-uri in --config)")
    .addOption(fromOption())
    .addOption(configOption())
    .addOption(schemaOption())
    .addOption(sourceNameOption())
    .option("--state <dir>", "keep the log and checkpoints here, so that a rerun goes on exactly once")
    .option("--follow", "stay connected to the server, until interrupted")
    .option("--shards <n>", "deal the records to this many shards", wholeNumber, 1)
    .option("--batch-size <records>", "the most records in one batch of a shard", wholeNumber, 10_000)
    .option("--lanes <n>", "share the work among this many threads, for files and Iceberg", wholeNumber)
    .option("--threshold-ts <tso>", "the threshold for splitting updates (default: now)", tso)
    .option("--json", "end with a line of counts on standard output")
    .option("--fail-on-stale", "exit with 4 if a table may differ from its source")
    .action(run);
}

async function run(inputs: string[], flags: Flags): Promise<void> {
  if (inputs.length === 0 && !flags.config) refuse(NO_INPUT);
  const sourceUri = inputs.find(isMysqlUri);
  if (sourceUri && inputs.length > 1) refuse("Give either one MySQL address, or files.");
  const { source, sources, changefeed } = configureRun({ ...flags, sourceUri }, flags.sinkUri);
  const readsFiles = inputs.length > 0 && !sourceUri;
  if (readsFiles && sources.length > 1) refuse(WHICH_SOURCE);
  const unaddressed = readsFiles ? undefined : sources.find(({ database }) => !database);
  if (unaddressed && sources.length === 1) refuse(NO_INPUT);
  if (unaddressed)
    refuse(
      `Source ${unaddressed.name} has no uri. Run each source by itself, with --source-name and the same --state.`,
    );
  if (readsFiles && flags.follow) refuse("--follow needs a MySQL address.");
  const [folder, durable] = [flags.state || scratchFolder(), !!flags.state];
  const storage = { ...localStorage(folder, { durable }), ...(!durable && { items: memoryItems(), isScratch: true }) };
  const threads = changefeed.lanes
    ? new (await import("../lanes/threads.ts")).Threads(changefeed.lanes, { folder, durable, changefeed })
    : undefined;
  const job = { storage, source, sources, changefeed, thresholdTs: flags.thresholdTs, durable, threads };
  const running = readsFiles
    ? runFiles(job, inputs, flags)
    : (await import("../run/mysql-job.ts")).runMysqlJob(job, flags.follow === true);
  const result = await running.finally(() => threads?.close());

  const { outcome, reason, state } = result.delivery;
  summarise(result);
  if (state.counts.quarantined > 0) await showQuarantine(storage, changefeed.id, flags.state);
  const stale = await staleTablesOf(storage, state);
  for (const line of describeDoubts(state, stale)) say(line);
  if (flags.json) print(JSON.stringify({ ...state.counts, stale, warning: state.warning }));
  if (outcome === "stopped") throw new Error(`Stopped (${state.stop?.code}): ${reason}`);
  if (outcome === "paused")
    throw new Error(`The changefeed is paused. Run \`tailrace resume --state ${flags.state}\` first.`);
  if (outcome === "unavailable") throw new Error(`The sink is unavailable. ${reason}`);
  const failures = [...(result.failures ?? [])].map(([name, { message }]) => `Source ${name} was not read: ${message}`);
  if (failures.length > 0) throw new Error(failures.join("\n"));
  if (state.counts.quarantined > 0) process.exitCode = 3;
  if (flags.failOnStale && stale.length > 0) process.exitCode = STALE_EXIT_CODE;
}

async function runFiles(
  job: FeedJob & Pick<Job, "source">,
  paths: string[],
  { shards, batchSize }: Flags,
): Promise<JobResult> {
  const bar = progressBar("Running", totalBytes(paths));
  return runJob({ ...job, paths, shards, batchSize, onRead: bar.add }).finally(bar.stop);
}

function summarise({ tallies, delivery }: JobResult): void {
  const rows = [...tallies]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([name, tally]) => [name, tally.insert, tally.update, tally.delete]);
  if (rows.length > 0) say(textTable(["table", "inserts", "updates", "deletes"], rows.slice(0, SHOWN_TABLES)));
  if (rows.length > SHOWN_TABLES) say(`and ${counted(rows.length - SHOWN_TABLES, "more table")}`);
  const { counts, enqueued, flushed } = delivery.state;
  const outcomes = (["delivered", "filtered", "duplicates", "quarantined", "late", "restarts"] as const)
    .filter((name) => name === "delivered" || counts[name] > 0)
    .map((name) => `${figure(counts[name])} ${counts[name] === 1 ? name.replace(/s$/, "") : name}`);
  say(`${counted(counts.records, "record")}, ${counted(counts.rows, "row")}: ${outcomes.join(", ")}`);
  if (enqueued > flushed) say(`Of those, ${counted(enqueued - flushed, "round")} did not reach the sink.`);
}

async function showQuarantine(storage: Storage, id: string, folder: string | undefined): Promise<void> {
  const reasons = new Set<string>();
  for await (const { origin, reason } of listQuarantine(storage, id)) {
    if (!reasons.has(reason)) say(`Quarantined (${origin}): ${reason}`);
    if (reasons.add(reason).size === SHOWN_REASONS) break;
  }
  say(
    folder
      ? `To see them all: tailrace quarantine list --state ${folder}`
      : "To keep quarantined records for a redrive, run with --state.",
  );
}
