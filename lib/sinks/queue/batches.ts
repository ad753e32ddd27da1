import { setImmediate } from "node:timers/promises";
import { readAhead } from "../read-ahead.ts";
import type { StoredRound } from "../sink.ts";
import { Unfolder } from "./folding.ts";
import { FOLDED_SINCE, type QueuePlan, readMessages, type StoredMessage } from "./stored.ts";

/**
 * Gives the messages of each batch from `first` on, and unfolds the next while the caller waits for the broker. Their
 * bytes hold until the caller asks for more, and so for good if it fails while a client still has them.
 */
export async function* readBatches(round: StoredRound<QueuePlan>, first: number): AsyncGenerator<StoredMessage[]> {
  const { format, batches } = round.plan;
  const parts = batches.slice(first).map(({ part }) => part);
  let [free, inUse] = [new Unfolder(), new Unfolder()];
  let ready: StoredMessage[] | undefined;
  for await (const bytes of readAhead(round, parts)) {
    const read = () => readMessages(format < FOLDED_SINCE ? bytes : free.unfold(bytes));
    // By the event loop's next turn, the caller's request has gone out.
    const next = ready ? setImmediate().then(read) : Promise.resolve(read());
    next.catch(() => {});
    if (ready) yield ready;
    ready = await next;
    [free, inUse] = [inUse, free];
  }
  if (ready) yield ready;
}
