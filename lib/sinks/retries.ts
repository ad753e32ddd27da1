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
  for (let failures = 0; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      await reset();
      if (error instanceof Stop || signal?.aborted) throw error;
      const pauseMs = PAUSES_MS[failures];
      if (pauseMs === undefined) return { outcome: "unavailable", reason: (error as Error).message };
      await runtime.sleep(pauseMs);
    }
  }
}
