/** The `ingest` function's work. With lanes, chunks are parsed ahead, and still logged one by one. */
import type { SourceConfig } from "../../config/config.ts";
import { Ingester } from "../../delivery/ingest.ts";
import type { Storage } from "../../log/log.ts";
import type { RecordBatch } from "../../stores/record-batch.ts";
import type { Threads } from "../lanes/threads.ts";

/** Enough to keep the threads busy while this one orders a round. */
const CHUNKS_AHEAD_OF_EACH_LANE = 2;
const MAX_CHUNKS_AHEAD = 24;

export interface Ingestion {
  /** How many chunks may be begun beyond the one that is being logged. */
  readonly ahead: number;
  /** The batch lasts until the next chunk is read. Gives the step that logs it. */
  begin(shard: string, batch: RecordBatch, name: string): () => Promise<void>;
}

export function ingestion(
  { storage, source, threads }: { storage: Storage; source: SourceConfig; threads?: Threads | undefined },
  logged: (bytes: number) => void,
): Ingestion {
  const ingester = new Ingester(storage, source);
  return {
    ahead: Math.min((threads?.count ?? 0) * CHUNKS_AHEAD_OF_EACH_LANE, MAX_CHUNKS_AHEAD),
    begin(shard, batch, name) {
      const parsing = threads?.parse(source, batch);
      return async () => {
        logged((await ingester.ingestBatch(shard, parsing?.batch ?? batch, name, await parsing?.encoded)).bytes);
        parsing?.release();
      };
    },
  };
}
