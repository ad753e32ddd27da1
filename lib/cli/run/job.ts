/** `run` on files: the two Lambda functions' work, taking turns in one process. */
import type { DatabaseConfig, SourceConfig } from "../../config/config.ts";
import { segmentCache, storageOf } from "../../log/log.ts";
import { createDecoder } from "../../sources/decode.ts";
import { rowKernel } from "../../transform/kernel/kernel.ts";
import { canReread } from "../input.ts";
import { requireIntact } from "./intact.ts";
import { ingestion } from "./intake.ts";
import { type Dealing, Journal } from "./journal.ts";
import { type FeedJob, isHalted, type JobResult, type LocalFeed, openLocalFeed } from "./local-feed.ts";

export interface Job extends FeedJob, Dealing {
  readonly source: SourceConfig;
  readonly paths: readonly string[];
}

/** A round of the default size, and what is held beside it. */
const KEPT_LOG_BYTES = 72 << 20;

export async function runJob(given: Job): Promise<JobResult> {
  const job = { ...given, storage: { ...given.storage, written: segmentCache(KEPT_LOG_BYTES) } };
  const { source, changefeed } = job;
  const storage = storageOf(job.storage, source.name);
  let completeMs = () => 0;
  const checkState = () => requireIntact(storage, changefeed.id);
  const feed = await openLocalFeed(job, [source], { completeMs: () => completeMs(), checkState });
  const { tallies } = feed;
  try {
    const journal = await Journal.open(storage, job);
    const intake = { ...ingestion({ ...job, storage }, feed.logged), holdsRows: rowDetector(source) };
    // Each kernel's memory makes V8 collect. Made right after the decoder's, this one shares that collection.
    rowKernel();
    completeMs = () => journal.completeMs;
    for (const path of job.paths) {
      const mayGoQuiet = !canReread(path);
      for await (const _ of journal.deal(path, intake)) {
        const delivery = await feed.deliverIfFull(mayGoQuiet);
        if (delivery) return { delivery, tallies };
      }
    }
    await journal.finish();
    completeMs = () => Number.POSITIVE_INFINITY;
    let delivery = await feed.deliverAll();
    if (source.database && job.durable && !isHalted(delivery)) {
      await reload({ ...job, storage }, source.database, feed);
      delivery = await feed.deliverAll();
    }
    await feed.followErasures(delivery, { isAtEnd: () => true });
    return { delivery, tallies };
  } finally {
    await feed.close();
  }
}

async function reload(
  { storage, source, changefeed: { id } }: Job,
  config: DatabaseConfig,
  feed: LocalFeed,
): Promise<void> {
  const { reloadBesideStream } = await import("../../capture/beside-stream/reloader.ts");
  const { rules, readSecret } = feed;
  await reloadBesideStream({ storage, config, connector: source.connector, changefeeds: [{ id, rules }], readSecret });
}

/** What cannot be decoded, such as an aggregate, may hold rows. */
function rowDetector(source: SourceConfig): (record: Buffer) => boolean {
  const decode = createDecoder(source);
  return (record) => {
    try {
      return decode(record).some(({ kind }) => kind === "insert" || kind === "update" || kind === "delete");
    } catch {
      return true;
    }
  };
}
