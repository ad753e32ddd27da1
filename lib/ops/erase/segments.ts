/** One source's segments that a changefeed has read, in the log and in quarantine. Orphans hold rows too, so they are listed. */
import { sourcesOf } from "../../config/sources.ts";
import { type Cursor, type Cursors, reads } from "../../delivery/cursors.ts";
import { channelIn } from "../../delivery/progress.ts";
import { QUARANTINE_PREFIX, sourceOfBatch } from "../../delivery/quarantine.ts";
import type { StateItem } from "../../delivery/state.ts";
import { seal, unseal } from "../../log/envelope.ts";
import { withErased } from "../../log/erase.ts";
import { ChangeLog, placeOfSegment, type SegmentInfo, type Storage } from "../../log/log.ts";
import type { LoggedChange } from "../../log/logged-change.ts";
import { readSegment, type Segment } from "../../log/segment.ts";
import { hashOf } from "../../ordering/identity.ts";

/** For each shard, the first entry that an erasure leaves alone. */
export type Cut = Readonly<Record<string, Pick<Cursor, "segment" | "entry">>>;

/** What a changefeed has delivered, and what none will: of a source that was taken away, or redriven before a replay. */
export async function cutAt(storage: Storage, cursors: Cursors, states: readonly StateItem[]): Promise<Cut> {
  const readers = states.filter(({ body }) => sourcesOf(body).includes(channelIn(storage).source));
  const isLeftOver = (shard: string) => !readers.some(({ body }) => reads(body.incarnation, shard));
  const leftOver = (await new ChangeLog(storage).shards()).filter(({ id }) => isLeftOver(id));
  return Object.fromEntries([
    ...Object.entries(cursors).map(([shard, { tail }]) => [shard, { segment: tail.segment, entry: tail.entry }]),
    ...leftOver.map(({ id }) => [id, { segment: Number.MAX_SAFE_INTEGER, entry: 0 }]),
  ]);
}

export const isQuarantined = (key: string) => key.startsWith(QUARANTINE_PREFIX);

export class Segments {
  private readonly storage: Storage;
  private readonly changefeed: string;
  private readonly cut: Cut;

  constructor(storage: Storage, changefeed: string, cut: Cut) {
    this.storage = storage;
    this.changefeed = changefeed;
    this.cut = cut;
  }

  /** `isPassedOver` judges a segment by its item. */
  async *keys(after: string | undefined, isPassedOver?: (info: SegmentInfo) => boolean): AsyncGenerator<string> {
    const { objects } = this.storage;
    const log = new ChangeLog(this.storage);
    const walked = new Set<string>();
    const passedOver = new Set<string>();
    // Quarantine comes last, although its keys sort before those of a named source's log.
    const isInQuarantine = after !== undefined && isQuarantined(after);
    for await (const { key } of isInQuarantine ? [] : objects.list(log.prefix, after)) {
      const { shard, number = 0 } = placeOfSegment(key) ?? {};
      if (!shard || this.reachOf(key) === 0) continue;
      if (isPassedOver && !walked.has(shard)) {
        walked.add(shard);
        for await (const info of log.walk(shard, { from: number })) if (isPassedOver(info)) passedOver.add(info.key);
      }
      if (!passedOver.has(key)) yield key;
    }
    for await (const { key } of objects.list(
      `${QUARANTINE_PREFIX}${this.changefeed}/`,
      isInQuarantine ? after : undefined,
    ))
      if (sourceOfBatch(key) === channelIn(this.storage).source) yield key;
  }

  /** None, if it has been swept since it was listed. */
  async changes(key: string): Promise<LoggedChange[]> {
    const stored = await this.storage.objects.get(key);
    if (!stored) return [];
    const { segment } = opened(key, stored);
    return Array.from({ length: Math.min(segment.count, this.reachOf(key)) }, (_, id) => segment.at(id));
  }

  async erase(key: string, ids: ReadonlySet<string>): Promise<void> {
    const { objects } = this.storage;
    for (let stored = await objects.getTagged(key); stored; stored = await objects.getTagged(key)) {
      const { notes, segment } = opened(key, stored.body);
      const pieces = withErased(segment, ({ id }) => ids.has(String(id)), hashOf);
      const body = Buffer.concat(notes ? seal(withErasedReasons(notes, ids), pieces) : pieces);
      if (body.equals(stored.body) || (await objects.replace(key, body, stored.tag)) === "replaced") break;
    }
    const place = placeOfSegment(key);
    if (place) await new ChangeLog(this.storage).markRewritten(place.shard, place.number);
  }

  /** How many of its entries lie before the cut. */
  private reachOf(key: string): number {
    const place = placeOfSegment(key);
    if (!place) return Number.POSITIVE_INFINITY;
    const { segment = 0, entry = 0 } = this.cut[place.shard] ?? {};
    return place.number < segment ? Number.POSITIVE_INFINITY : place.number === segment ? entry : 0;
  }
}

function opened(key: string, stored: Buffer): { notes?: object[]; segment: Segment } {
  if (!isQuarantined(key)) return { segment: readSegment(key, stored) };
  const { head, bytes } = unseal<object[]>(key, stored);
  return { notes: head, segment: readSegment(key, bytes) };
}

function withErasedReasons(notes: readonly object[], ids: ReadonlySet<string>): object[] {
  return notes.map((note, id) => (ids.has(String(id)) ? { ...note, reason: "The record has been erased." } : note));
}
