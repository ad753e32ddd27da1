import type { Command } from "commander";
import { listQuarantine } from "../../delivery/quarantine.ts";
import type { Storage } from "../../log/log.ts";
import { staleTablesOf } from "../../ops/stale.ts";
import { memoryItems } from "../../stores/memory.ts";
import { totalBytes } from "../input.ts";
import { localStorage } from "../local-state.ts";
import {
  configOption,
  configureRun,
  fromOption,
  type SourceFlags,
  schemaOption,
  tso,
  wholeNumber,
} from "../options.ts";
import { progressBar } from "../progress.ts";
import { type JobResult, runJob } from "../run/job.ts";
import { say } from "../runtime.ts";
import { scratchFolder } from "../scratch.ts";
import { describeDoubts, STALE_EXIT_CODE } from "../stale.ts";
import { counted, figure, textTable } from "../tables.ts";

const SHOWN_TABLES = 30;
const SHOWN_REASONS = 5;

interface Flags extends SourceFlags {
  readonly sinkUri?: string;
  readonly state?: string;
  readonly shards: number;
  readonly batchSize: number;
  readonly thresholdTs?: bigint;
  readonly json?: boolean;
  readonly failOnStale?: boolean;
}

export function register(program: Command): void {
  program
    .command("run")
    .description("deliver files of producer records to a sink, with no account or server")
    .argument("<file...>", "files of records, or - for standard input")
    .option("--sink-uri <uri>", "such as file:///lake?protocol=csv (default: the sink-uri in --config)")
    .addOption(fromOption())
    .addOption(configOption())
    .addOption(schemaOption())
    .option("--state <dir>", "keep the log and checkpoints here, so that a rerun goes on exactly once")
    .option("--shards <n>", "deal the records to this many shards", wholeNumber, 1)
    .option("--batch-size <records>", "the most records in one batch of a shard", wholeNumber, 10_000)
    .option("--threshold-ts <tso>", "the threshold for splitting updates (default: now)", tso)
    .option("--json", "end with a line of counts on standard output")
    .option("--fail-on-stale", "exit with 4 if a table may differ from its source")
    .action(run);
}

async function run(paths: string[], flags: Flags): Promise<void> {
  const { source, changefeed } = configureRun(flags, flags.sinkUri);
  const bar = progressBar("Running", totalBytes(paths));
  const storage = flags.state
    ? localStorage(flags.state)
    : { ...localStorage(scratchFolder(), { durable: false }), items: memoryItems() };
  const { shards, batchSize, thresholdTs } = flags;
  const job = {
    paths,
    storage,
    source,
    changefeed,
    thresholdTs,
    shards,
    batchSize,
    durable: !!flags.state,
    onRead: bar.add,
  };
  const result = await runJob(job).finally(bar.stop);

  const { outcome, reason, state } = result.delivery;
  summarise(result);
  if (state.counts.quarantined > 0) await showQuarantine(storage, changefeed.id, flags.state);
  const stale = await staleTablesOf(storage, state);
  for (const line of describeDoubts(state, stale)) say(line);
  if (flags.json) console.log(JSON.stringify({ ...state.counts, stale, warning: state.warning }));
  if (outcome === "stopped") throw new Error(`Stopped (${state.stop?.code}): ${reason}`);
  if (outcome === "paused")
    throw new Error(`The changefeed is paused. Run \`tailrace resume --state ${flags.state}\` first.`);
  if (outcome === "unavailable") throw new Error(`The sink is unavailable. ${reason}`);
  if (state.counts.quarantined > 0) process.exitCode = 3;
  if (flags.failOnStale && stale.length > 0) process.exitCode = STALE_EXIT_CODE;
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
