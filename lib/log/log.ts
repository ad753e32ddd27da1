/**
 * The log: for each shard, a numbered run of segments. Item (shard, n) commits segment n, and the newest item is
 * the shard's checkpoint. A segment that no item names is an orphan, and is never read.
 */

import { LRUCache } from "lru-cache";
import { damaged, requireFormat } from "../base/errors.ts";
import type { MemoryBudget } from "../base/memory-budget.ts";
import type { Runtime } from "../base/runtime.ts";
import { DEFAULT_SOURCE_NAME, keyInSource } from "../model/channel.ts";
import type { Item, ItemRange, ItemStore, ObjectStore } from "../stores/stores.ts";
import type { Contents } from "./contents.ts";
import { readSegment, Segment } from "./segment.ts";
import type { SegmentWriter } from "./segment-writer.ts";

const FORMAT = 1;
const CACHED_BYTES = 24 << 20;
const FIRST_PAGE = 16;
const LARGEST_PAGE = 1024;

/** How many store calls are kept in flight. */
export const OVERLAP = 32;

/** Tailrace's own storage: the log bucket and the table, or a directory. */
export interface Storage {
  readonly objects: ObjectStore;
  readonly items: ItemStore;
  readonly runtime: Runtime;
  /** It goes when this process ends. */
  readonly isScratch?: boolean;
  /** For a process that reads the log that it fills: what it has just written need not be read back. */
  readonly written?: SegmentCache;
  /** Whose log, checkpoints and catalog are meant: the default source's if left out. Changefeeds belong to none. */
  readonly source?: string;
}

export function storageOf(storage: Storage, source: string): Storage {
  return { ...storage, source };
}

export function sourceKey({ source = DEFAULT_SOURCE_NAME }: Pick<Storage, "source">, key: string): string {
  return keyInSource(source, key);
}

export interface SegmentInfo extends Contents {
  readonly format: number;
  readonly number: number;
  readonly key: string;
  readonly lastSequence: string;
  readonly writtenMs: number;
  /** The file or object that its records were read from, where that is not the stream. */
  readonly source?: string | undefined;
  /** How often an erasure has replaced its object. */
  readonly rewrites?: number | undefined;
  /** Where its writer goes on from, if a sequence number cannot say that. Plain JSON data. */
  readonly checkpoint?: unknown;
}

export interface LoggedShard {
  readonly id: string;
  /** Tells it from an earlier shard of the same name, in a stream that has since been made anew. */
  readonly bornMs: number;
  /** Segments up to this number have been swept, and with them arrivals up to this time. */
  readonly sweptThrough: number;
  readonly sweptArrivalMs: number;
}

/** Pads a number so that it sorts as text. */
export function sortKey(number: number): string {
  return String(number).padStart(12, "0");
}

export function compareSequences(a: string, b: string): number {
  return a.length - b.length || (a < b ? -1 : a > b ? 1 : 0);
}

export class ChangeLog {
  private readonly storage: Storage;
  /** Held changes are read again by each round until they are released. */
  private readonly recent: SegmentCache;

  constructor(storage: Storage, recent = storage.written ?? segmentCache()) {
    this.storage = storage;
    this.recent = recent;
  }

  /** Another source's log, with the same cache. */
  of(source: string): ChangeLog {
    return new ChangeLog(storageOf(this.storage, source), this.recent);
  }

  async shards(): Promise<LoggedShard[]> {
    const items = await this.storage.items.query<ShardBody>(this.shardsPartition);
    return items.map(({ sort, body }) => {
      requireFormat(`The item of shard ${sort}`, body.format, FORMAT);
      return { id: sort, ...body };
    });
  }

  async head(shard: string): Promise<SegmentInfo | undefined> {
    return (await this.segments(shard, { descending: true, limit: 1 }))[0];
  }

  async segments(shard: string, range: SegmentRange): Promise<SegmentInfo[]> {
    const from = sortKey(range.from ?? 0);
    const to = range.to === undefined ? undefined : sortKey(range.to);
    const items = await this.storage.items.query<SegmentInfo>(this.partitionOf(shard), { ...range, from, to });
    for (const { body } of items) requireFormat(`The item of ${body.key}`, body.format, FORMAT);
    return items.map((item) => item.body);
  }

  /** Pages through segments in order, or from the newest if `descending`. */
  async *walk(shard: string, range: Omit<SegmentRange, "limit">): AsyncGenerator<SegmentInfo> {
    let { from = 0, to } = range;
    for (let limit = FIRST_PAGE; to === undefined || from <= to; limit = Math.min(limit * 4, LARGEST_PAGE)) {
      const page = await this.segments(shard, { ...range, from, to, limit });
      yield* page;
      const last = page[limit - 1];
      if (!last) return;
      if (range.descending) to = last.number - 1;
      else from = last.number + 1;
    }
  }

  /** Past the budget the cache is of no use: the next round would push its segments out before it reached them. */
  async load({ key, rewrites = 0 }: SegmentInfo, memory?: MemoryBudget): Promise<Segment> {
    const name = cacheName(key, rewrites);
    const segment = this.recent.get(name) ?? (await loadSegment(this.storage.objects, key));
    if (memory?.isExhausted) this.recent.clear();
    else this.recent.set(name, segment);
    return segment;
  }

  /** Commits a segment as the one after `head`. Gives `undefined` if another writer got there first. */
  async append(
    shard: string,
    head: SegmentInfo | undefined,
    writer: Pick<SegmentWriter, "finish">,
    from: Pick<SegmentInfo, "lastSequence" | "source" | "checkpoint">,
  ): Promise<SegmentInfo | undefined> {
    const { objects, items, runtime, written } = this.storage;
    if (!head) {
      const registration = { format: FORMAT, bornMs: runtime.nowMs(), sweptThrough: 0, sweptArrivalMs: 0 };
      await items.put(this.shardItem(shard, registration), undefined);
    }

    const number = (head?.number ?? 0) + 1;
    const revision = runtime.uniqueId();
    const key = `${this.prefixOf(shard)}${sortKey(number)}-${revision}`;
    const { pieces, contents } = writer.finish();
    await objects.create(key, pieces);
    written?.set(cacheName(key, 0), new Segment(pieces));

    const body: SegmentInfo = { format: FORMAT, number, key, writtenMs: runtime.nowMs(), ...from, ...contents };
    const item = { partition: this.partitionOf(shard), sort: sortKey(number), revision, body };
    return (await items.put(item, undefined)) === "written" ? body : undefined;
  }

  /** Makes every process read the object again, and drops the ranges, which are taken from its rows' values. */
  async markRewritten(shard: string, number: number): Promise<void> {
    const { items, runtime } = this.storage;
    for (;;) {
      const item = await items.get<SegmentInfo>({ partition: this.partitionOf(shard), sort: sortKey(number) });
      if (!item) return;
      const { rewrites = 0, snapshots } = item.body;
      const body: SegmentInfo = { ...item.body, rewrites: rewrites + 1, snapshots: snapshots && "any" };
      if ((await items.put({ ...item, revision: runtime.uniqueId(), body }, item.revision)) === "written") return;
    }
  }

  /** Tells readers first, so that none takes a swept segment for a lost one. */
  async markSwept(shard: string, last: SegmentInfo): Promise<boolean> {
    const { items } = this.storage;
    const current = await items.get<ShardBody>({ partition: this.shardsPartition, sort: shard });
    if (!current || current.body.sweptThrough >= last.number) return current !== undefined;
    const body = { ...current.body, sweptThrough: last.number, sweptArrivalMs: last.lastArrivalMs };
    return (await items.put(this.shardItem(shard, body), current.revision)) === "written";
  }

  async forget(shard: string, segments: readonly SegmentInfo[]): Promise<void> {
    await this.storage.items.delete(
      segments.map(({ number }) => ({ partition: this.partitionOf(shard), sort: sortKey(number) })),
    );
  }

  /** For a shard that has left the stream and has been swept to its end. */
  async forgetShard(shard: string, head: SegmentInfo): Promise<void> {
    await this.storage.items.delete([{ partition: this.shardsPartition, sort: shard }]);
    await this.forget(shard, [head]);
  }

  /** Of the keys of all its segments. */
  get prefix(): string {
    return sourceKey(this.storage, "log/");
  }

  prefixOf(shard: string): string {
    return `${this.prefix}${shard}/`;
  }

  private partitionOf(shard: string): string {
    return sourceKey(this.storage, `log#${shard}`);
  }

  private get shardsPartition(): string {
    return sourceKey(this.storage, "shards");
  }

  private shardItem(shard: string, body: ShardBody): Item<ShardBody> {
    return { partition: this.shardsPartition, sort: shard, revision: this.storage.runtime.uniqueId(), body };
  }
}

type SegmentCache = LRUCache<string, Segment>;

function cacheName(key: string, rewrites: number): string {
  return `${key} ${rewrites}`;
}

export function segmentCache(maxSize = CACHED_BYTES): SegmentCache {
  return new LRUCache({
    maxSize,
    sizeCalculation: (segment) => segment.bodies.length + 2 * segment.index.length + 1,
  });
}

interface ShardBody extends Omit<LoggedShard, "id"> {
  readonly format: number;
}

interface SegmentRange extends Omit<ItemRange, "from" | "to"> {
  readonly from?: number;
  readonly to?: number;
}

/** `undefined` for the key of anything else. */
export function placeOfSegment(key: string): { shard: string; number: number } | undefined {
  const [, shard, number] = /^(?:sources\/[^/]+\/)?log\/([^/]+)\/(\d+)-/.exec(key) ?? [];
  return shard === undefined ? undefined : { shard, number: Number(number) };
}

export async function loadObject(objects: ObjectStore, key: string): Promise<Buffer> {
  const bytes = await objects.get(key);
  if (!bytes) throw damaged(key);
  return bytes;
}

export async function loadSegment(objects: ObjectStore, key: string): Promise<Segment> {
  return readSegment(key, await loadObject(objects, key));
}
