import pRetry from "p-retry";
import { Stop } from "../base/errors.ts";
import type { PublishResult, SinkEnvironment } from "./sink.ts";

/** Long enough to ride out a deadlock or a dropped connection. A longer outage is left to the next invocation. */
const PAUSES_MS = [20, 100, 200, 400, 800, 1500];

/** Repeats `attempt`, with a `reset` after each failure. The messages of its errors must be fit for a log. */
export async function withRetries(
  attempt: () => Promise<PublishResult>,
  reset: () => Promise<void>,
  { runtime, signal }: Pick<SinkEnvironment, "runtime" | "signal">,
): Promise<PublishResult> {
  const isOutage = (error: unknown) => !(error instanceof Stop || signal?.aborted);
  try {
    return await pRetry(attempt, {
      retries: PAUSES_MS.length,
      // The pauses are taken on the runtime's clock, which a simulation replaces.
      minTimeout: 0,
      async onFailedAttempt({ error, retriesConsumed, retriesLeft }) {
        await reset();
        if (!isOutage(error)) throw error;
        if (retriesLeft > 0) await runtime.sleep(PAUSES_MS[retriesConsumed] as number);
      },
    });
  } catch (error) {
    if (!isOutage(error)) throw error;
    return { outcome: "unavailable", reason: (error as Error).message };
  }
}
