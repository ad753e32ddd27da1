/** What an operator can do to a changefeed. Each takes effect at its next write, also in a running invocation. */

import { refuse } from "../config/refuse.ts";
import { sourceNamed, sourcesOf } from "../config/sources.ts";
import { type ChangefeedState, newState, raisedThreshold, updateState } from "../delivery/state.ts";
import type { Storage } from "../log/log.ts";
import { DEFAULT_SOURCE_NAME, sourceOfChannel } from "../model/channel.ts";
import { keptForReplay } from "./stale.ts";

export { type ChangefeedStatus, statusOf } from "./status.ts";

export const WHOSE_EPOCH = "There are several sources. Say whose positions start again, with --source-name.";

export interface ResumeOptions {
  /** Starts afresh, with what the log holds from this commit-ts on. */
  readonly fromTs?: bigint | undefined;
  /** Forgets the source's positions, after a reset. */
  readonly newEpoch?: boolean | undefined;
  /** Whose. Left out, it is the channel that stopped the changefeed, or the only source. */
  readonly channel?: string | undefined;
  /** In place of the present. */
  readonly thresholdTs?: bigint | undefined;
}

/** A changefeed that has not run yet is created paused. One that has stopped stays so, and keeps its reason. */
export async function pause(storage: Storage, id: string): Promise<ChangefeedState> {
  const paused = await updateState(storage, id, (state) =>
    state.state === "running" ? { ...state, state: "paused" } : state,
  );
  return paused.body;
}

/** Sets a new threshold. Notify the flush stream afterwards, or wait for the schedule. */
export async function resume(storage: Storage, id: string, options: ResumeOptions = {}): Promise<ChangefeedState> {
  const { fromTs, newEpoch, thresholdTs } = options;
  const kept = fromTs === undefined ? undefined : await keptForReplay(storage, id, fromTs);
  const resumed = await updateState(storage, id, (state) => ({
    ...(fromTs === undefined
      ? state
      : { ...newState(storage), startTs: String(fromTs), ...kept, sources: state.sources }),
    ...(newEpoch && fromTs === undefined && { newEpoch: channelToReset(state, options.channel) }),
    state: "running",
    stop: undefined,
    thresholdTs: thresholdTs === undefined ? raisedThreshold(storage, state) : String(thresholdTs),
  }));
  return resumed.body;
}

function channelToReset(state: ChangefeedState, named: string | undefined): true | string {
  const sources = sourcesOf(state).map((name) => ({ name }));
  if (named !== undefined) sourceNamed(sourceOfChannel(named), sources);
  const channel = named ?? state.stop?.channel ?? (sources.length === 1 ? sources[0]?.name : undefined);
  if (channel === undefined) refuse(WHOSE_EPOCH);
  return channel === DEFAULT_SOURCE_NAME || channel;
}
