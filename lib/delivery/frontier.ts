/** How far the log is known to hold everything that has arrived. No round reads past that, so no shard is overtaken. */
import pMap from "p-map";
import { ChangeLog, OVERLAP, type Storage } from "../log/log.ts";
import type { Shard, SourceStream } from "../stores/stores.ts";

const FORMAT = 1;
const SHARED = { partition: "source", sort: "complete" };
const SHARED_FOR_MS = 1000;

export interface Frontier {
  /** Every record that arrived before this is in the log. Infinity once there will be no more. */
  readonly completeMs: number;
  /** The stream has records that `ingest` has not logged yet, the first of which arrived at `completeMs`. */
  readonly behind?: boolean;
  /** The stream's shards. Left out for files, whose records are dealt to shards with no regard to watermarks. */
  readonly shards?: readonly Shard[];
}

export type FindFrontier = () => Promise<Frontier>;

type Answer = Pick<Frontier, "completeMs" | "behind">;

/** With `shared`, changefeeds use each other's answers, since a shard allows only five reads a second. */
export function streamFrontier(storage: Storage, stream: SourceStream, { shared = false } = {}): FindFrontier {
  const { items, runtime } = storage;
  const log = new ChangeLog(storage);

  async function completeMsOf(shard: string): Promise<number> {
    const head = await log.head(shard);
    const loggedMs = head?.lastArrivalMs ?? 0;
    const peek = await stream.peek(shard, head?.lastSequence);
    if (peek.next === "record") return Math.max(peek.arrivalMs, loggedMs);
    return peek.next === "unknown" ? loggedMs : Number.POSITIVE_INFINITY;
  }

  async function ask(shards: readonly Shard[], notedMs: number): Promise<Answer> {
    const times = await pMap(shards, ({ id }) => completeMsOf(id), { concurrency: OVERLAP });
    const completeMs = Math.min(notedMs, ...times);
    return { completeMs, behind: completeMs < notedMs && completeMs > 0 };
  }

  return async () => {
    // The clock comes first: a shard that opens after the listing can only hold later records.
    const notedMs = runtime.nowMs();
    const shards = await stream.listShards();
    if (!shared) return { ...(await ask(shards, notedMs)), shards };

    const last = await items.get<{ format: number; notedMs: number; answer: Answer }>(SHARED);
    if (last?.body.format === FORMAT && Math.abs(notedMs - last.body.notedMs) < SHARED_FOR_MS) {
      return { ...last.body.answer, shards };
    }
    const answer = await ask(shards, notedMs);
    await items.put(
      { ...SHARED, revision: runtime.uniqueId(), body: { format: FORMAT, notedMs, answer } },
      last?.revision,
    );
    return { ...answer, shards };
  };
}
