/**
 * Lets files stand in for a stream. Each record gets a shard, a sequence number and an arrival time from its place
 * in all the input so far, and that place is written down ahead, so a rerun hands `ingest` the very same records.
 */
import { crc32 } from "node:zlib";
import { requireFormat } from "../../base/errors.ts";
import type { Storage } from "../../log/log.ts";
import type { Item, StreamRecord } from "../../stores/stores.ts";
import { canReread, inputName, readRecords, type SavedRecord } from "../input.ts";
import { counted } from "../tables.ts";
import { Fingerprints } from "./fingerprints.ts";
import { type Extent, edited, KnownPart } from "./known-part.ts";

const FORMAT = 1;
const KEY = { partition: "source", sort: "files" };
const EMPTY: Body = { format: FORMAT, dealt: 0, nextMs: 0, inputs: {}, finished: true };
/** The default `settle` then spans 40,000 records. A power of two, so that the sums are exact. */
const MS_PER_RECORD = 0.125;
const MAX_CHUNK_BYTES = 8 << 20;

interface Body {
  readonly format: number;
  readonly dealt: number;
  readonly nextMs: number;
  /** By `KnownPart.id`. */
  readonly inputs: Readonly<Record<string, Extent>>;
  /** A chunk that may be partly in the log. */
  readonly pending?:
    | { readonly input: string; readonly name: string; readonly extent: Extent; readonly shards: number }
    | undefined;
  readonly finished: boolean;
}

export interface Dealing {
  readonly shards: number;
  readonly batchSize: number;
  /** Without it nothing is written down, and a rerun starts afresh. */
  readonly durable: boolean;
  onRead(bytes: number): void;
}

/** Where the records go. */
export interface Intake {
  ingest(shard: string, batch: StreamRecord[], name: string): Promise<void>;
  holdsRows(record: Buffer): boolean;
}

interface Chunk {
  /** How many records of its input come before it. */
  readonly start: number;
  readonly records: SavedRecord[];
  /** The CRC of the input through each record. */
  readonly crcs: number[];
  bytes: number;
}

export async function loadJournal({ items }: Storage): Promise<Item<Body> | undefined> {
  const item = await items.get<Body>(KEY);
  if (item) requireFormat("The record of the input files", item.body.format, FORMAT);
  return item;
}

export class Journal {
  private readonly storage: Storage;
  private readonly dealing: Dealing;
  private readonly fingerprints: Fingerprints;
  private body: Body;
  private revision: string | undefined;

  private constructor(storage: Storage, dealing: Dealing, fingerprints: Fingerprints, item: Item<Body> | undefined) {
    const body = item?.body ?? EMPTY;
    this.storage = storage;
    this.dealing = dealing;
    this.fingerprints = fingerprints;
    // An interrupted job keeps its pace, or what was being held would ripen at once.
    this.body = body.finished ? { ...body, nextMs: Math.max(body.nextMs, storage.runtime.nowMs()) } : body;
    this.revision = item?.revision;
  }

  static async open(storage: Storage, dealing: Dealing): Promise<Journal> {
    const item = await loadJournal(storage);
    return new Journal(storage, dealing, await Fingerprints.load(storage.objects, item?.body.dealt ?? 0), item);
  }

  /** Every record that arrived before this has been handed out, and taken. */
  get completeMs(): number {
    return this.body.nextMs;
  }

  /** Hands what is new of an input to `ingest`, in batches by shard, and pauses after each chunk. */
  async *deal(path: string, intake: Intake): AsyncGenerator<void> {
    const { durable, onRead } = this.dealing;
    const { log } = this.storage.runtime;
    const name = inputName(path);
    let known: KnownPart | undefined;
    let chunk: Chunk | undefined;
    let crc = 0;

    for await (const records of readRecords(path, onRead)) {
      for (const record of records) {
        if (!chunk) {
          known ??= await this.knownPartOf(path, record.data, intake);
          if (durable && (await known.takes(record.data))) continue;
          [chunk, crc] = [chunkFrom(known.records), known.crc];
        }
        if (durable) crc = crc32(record.data, crc);
        if (record.unfinished && durable && canReread(path) && crc !== this.body.pending?.extent[1]) {
          log.warn(
            `${name} ends in the middle of the record at line ${record.line}, which is left for the next run. ` +
              "If no more will come, end the file with a blank line to have it quarantined.",
          );
          break;
        }
        chunk.records.push(record);
        chunk.crcs.push(crc);
        chunk.bytes += record.data.length;
        if (!this.isFull(chunk)) continue;
        yield await this.hand(chunk, known as KnownPart, name, intake);
        chunk = chunkFrom(endOf(chunk));
      }
    }
    if (!known) return log.warn(`${name} holds no records.`);
    if (!chunk) known.requireUnedited();
    else if (chunk.records.length > 0) yield await this.hand(chunk, known, name, intake);
    if (known.records > 0) log.info(`Passed over ${counted(known.records, "record")} of ${name}, read before.`);
  }

  /** Call it after the last input, and before delivering what is left. */
  async finish(): Promise<void> {
    if (this.body.pending) throw unfinished(this.body.pending.name);
    await this.save({ ...this.body, finished: true });
  }

  private knownPartOf(path: string, first: Buffer, { holdsRows }: Intake): Promise<KnownPart> {
    const { fingerprints, body } = this;
    return KnownPart.of(path, first, {
      extents: body.inputs,
      fingerprints,
      interrupted: body.pending?.input,
      holdsRows,
    });
  }

  /** An interrupted chunk is cut where it was cut before. */
  private isFull(chunk: Chunk): boolean {
    const { pending } = this.body;
    if (chunk.bytes >= MAX_CHUNK_BYTES) return true;
    return pending
      ? endOf(chunk) >= pending.extent[0]
      : chunk.records.length >= this.dealing.batchSize * this.dealing.shards;
  }

  private async hand(chunk: Chunk, { id, opening }: KnownPart, name: string, { ingest }: Intake): Promise<void> {
    const { pending, dealt, nextMs, inputs } = this.body;
    const { start, records, crcs } = chunk;
    const extent: Extent = [endOf(chunk), crcs.at(-1) as number];
    if (pending && String(pending.extent) !== String(extent))
      throw pending.input === id ? edited(name) : unfinished(pending.name);
    const shards = pending?.shards ?? this.dealing.shards;
    await this.save({ ...this.body, pending: { input: id, name, extent, shards }, finished: false });
    if (this.dealing.durable) await this.fingerprints.add({ dealt, opening, start }, crcs);
    for (const [shard, batch] of asBatches(records, shards, this.body).entries())
      if (batch.length > 0) await ingest(`shardId-${String(shard).padStart(12, "0")}`, batch, name);
    this.body = {
      ...this.body,
      dealt: dealt + records.length,
      nextMs: nextMs + records.length * MS_PER_RECORD,
      inputs: { ...inputs, [id]: extent },
      pending: undefined,
    };
  }

  private async save(body: Body): Promise<void> {
    this.body = body;
    if (!this.dealing.durable) return;
    const revision = this.storage.runtime.uniqueId();
    if ((await this.storage.items.put({ ...KEY, revision, body }, this.revision)) === "lost") {
      throw new Error("Another run is using this --state. Let it finish, and run again.");
    }
    this.revision = revision;
  }
}

const chunkFrom = (start: number): Chunk => ({ start, records: [], crcs: [], bytes: 0 });
const endOf = ({ start, records }: Chunk) => start + records.length;

function asBatches(records: readonly SavedRecord[], shards: number, { dealt, nextMs }: Body): StreamRecord[][] {
  const batches = Array.from({ length: shards }, (): StreamRecord[] => []);
  records.forEach(({ data, line }, at) => {
    const arrivalMs = nextMs + at * MS_PER_RECORD;
    batches[(dealt + at) % shards]?.push({ sequence: String(dealt + at + 1), arrivalMs, data, line });
  });
  return batches;
}

function unfinished(name: string): Error {
  return new Error(
    `An earlier run with this --state was interrupted in ${name}. Run it with that input first, under any name.`,
  );
}
