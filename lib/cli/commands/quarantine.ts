import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import { Stop } from "../../base/errors.ts";
import {
  type ListedBatch,
  listQuarantine,
  type QuarantinedRecord,
  recordsIn,
  waitingBatches,
} from "../../delivery/quarantine.ts";
import { loadState } from "../../delivery/state.ts";
import { type Storage, storageOf } from "../../log/log.ts";
import { channelName } from "../../model/channel.ts";
import { discard } from "../../ops/discard.ts";
import { redrive } from "../../ops/redrive.ts";
import type { Item } from "../../stores/stores.ts";
import { type DeploymentFlags, withDeploymentOptions } from "../deployment.ts";
import { configOption, fromOption, type SourceFlags, sourceNameOption } from "../options.ts";
import { decodingsFor, findQuarantine, sourcesIn } from "../quarantine.ts";
import { print, say } from "../runtime.ts";
import { counted } from "../tables.ts";

type Flags = DeploymentFlags & SourceFlags;

export function register(program: Command): void {
  const quarantine = program
    .command("quarantine")
    .description("see, redrive or discard the records that could not be delivered");
  const command = (name: string, description: string) =>
    withDeploymentOptions(quarantine.command(name).description(description)).addOption(sourceNameOption());
  command("list", "show each record's origin and reason")
    .option("--json", "one line of JSON for each, with its content, hidden columns included")
    .action(list);
  command("redrive", "hand them back to their changefeed, once the cause is mended")
    .addOption(fromOption())
    .addOption(configOption())
    .action(redriveAll);
  command("discard", "show them, and remove them for good")
    .option("--dry-run", "only show them")
    .option("--yes", "do not ask first at a terminal")
    .action(discardAll);
}

async function list(flags: Flags & { json?: boolean }): Promise<void> {
  const { storage, changefeeds } = await findQuarantine(flags);
  let count = 0;
  for (const changefeed of changefeeds) {
    for await (const record of listQuarantine(storage, changefeed, flags.sourceName)) {
      print((flags.json ? asJson : described)(changefeed, record));
      count++;
    }
  }
  say(`${counted(count, "record")} in quarantine.`);
}

async function redriveAll(flags: Flags): Promise<void> {
  const deployment = await findQuarantine(flags);
  const { storage, changefeeds, sources, wake } = deployment;
  const decodings = await decodingsFor(deployment, flags);
  let isAnyRunning = false;
  for (const id of changefeeds) {
    let [redriven, kept] = [0, 0];
    for (const [source, decoding] of decodings) {
      const result = await redrive(storageOf(storage, source), id, decoding);
      [redriven, kept] = [redriven + result.redriven, kept + result.kept];
    }
    say(`${id}: ${counted(redriven, "record")} redriven`);
    if (kept > 0) say(`${id}: ${counted(kept, "record")} kept, being from before a position reset or a replay`);
    for (const source of await sourcesIn(storage, [id], flags.sourceName))
      if (!sources.some(({ name, changefeeds }) => name === source && changefeeds.includes(id)))
        say(`${id}: the records of source ${source} are kept, since it no longer reads that source`);
    const state = (await loadState(storage, id))?.body.state ?? "running";
    if (state === "running") isAnyRunning = true;
    else say(`${id} is ${state}, so what is redriven waits for \`tailrace resume\`.`);
  }
  if (isAnyRunning) say(await wake());
}

async function discardAll(flags: Flags & { dryRun?: boolean; yes?: boolean }): Promise<void> {
  const { storage, changefeeds } = await findQuarantine(flags);
  for (const id of changefeeds) {
    // Only what has been shown is discarded, whatever arrives meanwhile.
    const sizes = new Map<Item<ListedBatch>, number>();
    for (const batch of await waitingBatches(storage, id, flags.sourceName))
      sizes.set(batch, await show(storage, id, batch));
    const shown = [...sizes.keys()];
    const records = (batches: typeof shown) =>
      counted(
        batches.reduce((sum, batch) => sum + (sizes.get(batch) ?? 0), 0),
        "record",
      );

    if (flags.dryRun) {
      say(`${id}: ${records(shown)} would be discarded`);
    } else if (shown.length === 0 || flags.yes || (await agrees(`Discard ${records(shown)} of ${id} for good?`))) {
      const discarded = await discard(storage, id, shown);
      say(`${id}: ${records(discarded)} discarded`);
      if (discarded.length < shown.length) say(`${id}: another command took the rest out of quarantine first`);
      if ((await loadState(storage, id))?.body.staleTables)
        say(`${id}: stale marks stay; \`tailrace status\` shows them`);
    }
  }
}

/** Returns how many records the batch has. One whose object is lost can still be discarded. */
async function show(storage: Storage, changefeed: string, batch: Item<ListedBatch>): Promise<number> {
  try {
    const records = await recordsIn(storage, batch);
    for (const record of records) print(described(changefeed, record));
    return records.length;
  } catch (error) {
    if (!(error instanceof Stop && error.code === "log-missing")) throw error;
    print(`${changefeed}: ${counted(batch.body.counted, "record")} in ${batch.body.key}, which is lost`);
    return batch.body.counted;
  }
}

async function agrees(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return true;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(?:es)?$/i.test((await terminal.question(`${question} [y/N] `)).trim());
  } finally {
    terminal.close();
  }
}

function described(changefeed: string, record: QuarantinedRecord): string {
  const { change, bytes, origin, reason, arrivalMs, source, connector } = record;
  const whose = (source ?? connector) === undefined ? "" : `source ${channelName(record)}, `;
  const what = change ? `${change.kind} on ${change.database}.${change.table}` : counted(bytes?.length ?? 0, "byte");
  return `${changefeed}: ${whose}${origin} (${what}, ${new Date(arrivalMs).toISOString()})\n  ${reason}`;
}

function asJson(changefeed: string, { bytes, arrivalMs, ...record }: QuarantinedRecord): string {
  const arrived = new Date(arrivalMs).toISOString();
  return JSON.stringify({ changefeed, arrived, ...record, bytes: bytes?.toString("base64") });
}
