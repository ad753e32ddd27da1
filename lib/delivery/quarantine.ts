/**
 * Quarantine: records that a changefeed could not deliver, each with its reason, origin and content. A round stores
 * them in batches outside the lake, and an item lists each batch once that round is committed.
 */

import { requireFormat } from "../base/errors.ts";
import { loadEnvelope, seal } from "../log/envelope.ts";
import { type Storage, sortKey } from "../log/log.ts";
import { readSegment } from "../log/segment.ts";
import { SegmentWriter } from "../log/segment-writer.ts";
import type { Window } from "../log/window.ts";
import type { Change, Image, Unreadable } from "../model/change.ts";
import { type Channel, DEFAULT_SOURCE_NAME } from "../model/channel.ts";
import { type Row, unpackRow } from "../model/row.ts";

import type { Item, ItemRange } from "../stores/stores.ts";
import type { Rejections } from "../transform/rejections.ts";
import { type QuarantineBatch, ROUNDS_PREFIX, type Round, type RoundDraft } from "./rounds.ts";

const FORMAT = 1;
const BATCH_BYTES = 8 << 20;
const BATCH_ENTRIES = 20_000;

export const QUARANTINE_PREFIX = "quarantine/";

export interface ListedBatch extends QuarantineBatch {
  readonly format: number;
  readonly incarnation: string;
  readonly listedMs: number;
  readonly redrivenMs?: number | undefined;
  readonly discardedMs?: number | undefined;
}

/** One for each change of the segment that follows them. */
interface Note {
  readonly reason: string;
  readonly origin: string;
}

/** `source` is left out for the default one. */
export interface QuarantinedRecord extends Note, Partial<Channel> {
  readonly arrivalMs: number;
  /** An unreadable record as it came. */
  readonly bytes?: Buffer;
  /** Otherwise the change that was read from it, with values in the producer's own encoding. */
  readonly change?: {
    readonly kind: Change["kind"];
    readonly database: string;
    readonly table: string;
    readonly sql?: string;
    readonly before?: Record<string, string | null | undefined> | undefined;
    readonly after?: Record<string, string | null | undefined> | undefined;
  };
}

export async function storeRejections(
  draft: RoundDraft,
  window: Window,
  rejections: Rejections,
  from: Omit<QuarantineBatch, "key" | "counted">,
): Promise<QuarantineBatch[]> {
  const batches: QuarantineBatch[] = [];
  const remaining = [...rejections.byId].reverse();
  while (remaining.length > 0) {
    const writer = new SegmentWriter();
    const notes: Note[] = [];
    let counted = 0;
    for (let next = remaining.pop(); next; next = isFull(writer) ? undefined : remaining.pop()) {
      const [id, { reason, image }] = next;
      const change = window.at(id);
      writer.add(withOnly(image, change.decoded()), { ...change.origin, arrivalMs: change.firstArrivalMs }, "message");
      notes.push({ reason, origin: window.describe(id) });
      if (change.isRow || change.kind === "unreadable") counted++;
    }
    const name = `${draft.key.slice(ROUNDS_PREFIX.length)}.${batches.length}`;
    const { source } = channelOf(from);
    const key = QUARANTINE_PREFIX + (source === DEFAULT_SOURCE_NAME ? name : `${name}.${source}`);
    draft.upload(key, seal(notes, writer.finish().pieces));
    batches.push({ key, counted, ...from });
    await draft.drain();
  }
  return batches;
}

export function channelOf({ source = DEFAULT_SOURCE_NAME, connector }: Partial<Channel>): Channel {
  return { source, connector };
}

/** The key tells, since the batch of a round that was never committed has no item. */
export function sourceOfBatch(key: string): string {
  return /\.\d+\.([a-z]\w*)$/.exec(key)?.[1] ?? DEFAULT_SOURCE_NAME;
}

/** Never overwrites, so a stale invocation cannot bring back what has been redriven. */
export async function indexQuarantine({ items, runtime }: Storage, round: Round): Promise<void> {
  const { changefeed, incarnation } = round;
  for (const [index, batch] of round.manifest.quarantine.entries()) {
    const body: ListedBatch = { format: FORMAT, incarnation, listedMs: runtime.nowMs(), ...batch };
    const sort = batchesPrefix(round) + sortKey(index);
    await items.put({ partition: partitionOf(changefeed), sort, revision: runtime.uniqueId(), body }, undefined);
  }
}

/** Begins the sort keys of a round's batches. */
export function batchesPrefix({ incarnation, number }: Pick<Round, "incarnation" | "number">): string {
  return `${incarnation}#${sortKey(number)}#`;
}

/** Also those that have been discarded, or redriven and not yet swept. */
export async function quarantineBatches(
  { items }: Storage,
  changefeed: string,
  range?: ItemRange,
): Promise<Item<ListedBatch>[]> {
  const batches = await items.query<ListedBatch>(partitionOf(changefeed), range);
  for (const { body } of batches) requireFormat(`The item of ${body.key}`, body.format, FORMAT);
  return batches;
}

export function isWaiting({ redrivenMs, discardedMs }: ListedBatch): boolean {
  return redrivenMs === undefined && discardedMs === undefined;
}

/** Of all sources, or of one. */
export async function waitingBatches(
  storage: Storage,
  changefeed: string,
  source?: string,
): Promise<Item<ListedBatch>[]> {
  const isMeant = (batch: ListedBatch) => source === undefined || channelOf(batch).source === source;
  return (await quarantineBatches(storage, changefeed)).filter(({ body }) => isWaiting(body) && isMeant(body));
}

/** `undefined` if it has been discarded since it was listed. */
export async function loadBatch({ objects, items }: Storage, batch: Item<ListedBatch>) {
  const { key } = batch.body;
  try {
    const { head, bytes } = await loadEnvelope<Note[]>(objects, key);
    return { notes: head, segment: readSegment(key, bytes) };
  } catch (error) {
    if ((await items.get(batch))?.revision === batch.revision) throw error;
    return undefined;
  }
}

/** Holds row values, hidden ones too: it is for the operator's eyes, never for a log. */
export async function* listQuarantine(
  storage: Storage,
  changefeed: string,
  source?: string,
): AsyncGenerator<QuarantinedRecord> {
  for (const batch of await waitingBatches(storage, changefeed, source)) yield* await recordsIn(storage, batch);
}

export async function recordsIn(storage: Storage, batch: Item<ListedBatch>): Promise<QuarantinedRecord[]> {
  const loaded = await loadBatch(storage, batch);
  if (!loaded) return [];
  const { notes, segment } = loaded;
  const { source, connector } = channelOf(batch.body);
  return notes.map((note, id) => ({
    ...(source !== DEFAULT_SOURCE_NAME && { source }),
    ...(connector !== undefined && { connector }),
    ...note,
    arrivalMs: segment.at(id).arrivalMs,
    ...contentOf(segment.at(id).decoded()),
  }));
}

function contentOf(change: Change | Unreadable | undefined): Pick<QuarantinedRecord, "bytes" | "change"> {
  if (!change || change.kind === "watermark" || change.kind === "report") return {};
  if (change.kind === "unreadable") return { bytes: change.bytes };
  const { kind } = change;
  if (change.kind === "ddl")
    return { change: { kind, database: change.database, table: change.table, sql: change.sql } };
  const { database, table, columns } = change.shape;
  if (change.kind === "definition" || change.kind === "load-marker" || change.kind === "notice")
    return { change: { kind, database, table } };
  const named = (row: Row | undefined) =>
    row && Object.fromEntries(unpackRow(row).map((value, cell) => [columns[cell]?.name, value]));
  return { change: { kind, database, table, before: named(change.before), after: named(change.after) } };
}

function withOnly(image: Image | undefined, change: Change | Unreadable | undefined): typeof change {
  if (!image || change?.kind !== "update") return change;
  return image === "before"
    ? { ...change, kind: "delete", after: undefined }
    : { ...change, kind: "insert", before: undefined };
}

function isFull(writer: SegmentWriter): boolean {
  return writer.bytes >= BATCH_BYTES || writer.count >= BATCH_ENTRIES;
}

function partitionOf(changefeed: string): string {
  return `quarantine#${changefeed}`;
}
