/** Puts a changefeed's quarantine back in the log, for that changefeed alone. Each record is then judged afresh. */
import type { SourceConfig } from "../config/config.ts";
import { redriveShard } from "../delivery/cursors.ts";
import { Ingester } from "../delivery/ingest.ts";
import { type ListedBatch, loadBatch, quarantineBatches } from "../delivery/quarantine.ts";
import { loadState } from "../delivery/state.ts";
import { ChangeLog, type Storage } from "../log/log.ts";
import type { Segment } from "../log/segment.ts";
import { SegmentWriter } from "../log/segment-writer.ts";
import type { Item } from "../stores/stores.ts";

export interface RedriveResult {
  /** Handed back to the changefeed, which delivers them or sets them aside again. */
  readonly redriven: number;
  /** Left where they are, being from before a position reset or a replay: their place in the order is unknown. */
  readonly kept: number;
}

/** Safe to repeat after a crash, and to run twice at once. Notify the flush stream afterwards. */
export async function redrive(
  storage: Storage,
  changefeed: string,
  source: Pick<SourceConfig, "format" | "dms">,
): Promise<RedriveResult> {
  const state = (await loadState(storage, changefeed))?.body;
  if (!state) return { redriven: 0, kept: 0 };
  if (state.newEpoch || state.stop?.code === "position-reset") {
    throw new Error(`Changefeed ${changefeed} is at a position reset. Let it pass that first.`);
  }
  const log = new ChangeLog(storage);
  const ingester = new Ingester(storage, source);
  const shard = redriveShard(state.incarnation);
  // What comes back to quarantine meanwhile is not taken again.
  const waiting = (await quarantineBatches(storage, changefeed)).filter(({ body }) => body.redrivenMs === undefined);
  const result = { redriven: 0, kept: 0 };

  for (const batch of waiting) {
    const { key, incarnation, epoch, counted } = batch.body;
    if (incarnation !== state.incarnation || epoch !== state.epoch) {
      result.kept += counted;
      continue;
    }
    const { segment } = await loadBatch(storage, key);
    for (;;) {
      // The newest segment names its batch, which is marked before another may follow: none is logged twice.
      const head = await log.head(shard);
      if (head) await markRedriven(storage, changefeed, head.source);
      if ((await storage.items.get<ListedBatch>(batch))?.revision !== batch.revision) break;
      const arrivalMs = Math.max(storage.runtime.nowMs(), head?.lastArrivalMs ?? 0);
      const from = { lastSequence: String((head?.number ?? 0) + 1), source: key };
      if (await log.append(shard, head, rewrite(segment, ingester, arrivalMs), from)) result.redriven += counted;
    }
  }
  return result;
}

function rewrite(segment: Segment, ingester: Ingester, arrivalMs: number): SegmentWriter {
  const writer = new SegmentWriter(segment.count);
  for (let id = 0; id < segment.count; id++) {
    const logged = segment.at(id);
    const change = logged.decoded();
    const redrive = { firstArrivalMs: logged.arrivalMs, wasUnreadable: change?.kind === "unreadable" };
    const arrival = { ...logged.origin, arrivalMs, redrive };
    if (change?.kind === "unreadable") ingester.addRecord(writer, change.bytes, arrival);
    else writer.add(change, arrival, "message");
  }
  return writer;
}

async function markRedriven(storage: Storage, changefeed: string, key: string | undefined): Promise<void> {
  const { items, runtime } = storage;
  const isWanted = ({ body }: Item<ListedBatch>) => body.key === key && body.redrivenMs === undefined;
  const batch = (await quarantineBatches(storage, changefeed)).find(isWanted);
  if (!batch) return;
  const body = { ...batch.body, redrivenMs: runtime.nowMs() };
  await items.put({ ...batch, revision: runtime.uniqueId(), body }, batch.revision);
}
