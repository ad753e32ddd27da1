/**
 * Lets files stand in for a stream. Each record gets a shard, a sequence number and an arrival time from its place
 * in all the input so far, and that place is written down ahead, so a rerun hands `ingest` the very same records.
 */
import { createHash } from "node:crypto";
import { resolve } from "node:path";
import { crc32 } from "node:zlib";
import { requireFormat } from "../../base/errors.ts";
import type { Storage } from "../../log/log.ts";
import type { StreamRecord } from "../../stores/stores.ts";
import { readRecords, type SavedRecord } from "../input.ts";

const FORMAT = 1;
const KEY = { partition: "source", sort: "files" };
/** The default `settle` then spans 40,000 records. A power of two, so that the sums are exact. */
const MS_PER_RECORD = 0.125;
const MAX_CHUNK_BYTES = 8 << 20;

/** How much of an input has been dealt out. */
type Extent = readonly [records: number, crc: number];

interface Body {
  readonly format: number;
  readonly dealt: number;
  readonly nextMs: number;
  /** By a digest of the path and the first record, so that a file that has only grown is known again. */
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

export class Journal {
  private readonly storage: Storage;
  private readonly dealing: Dealing;
  private body: Body;
  private revision: string | undefined;

  private constructor(storage: Storage, dealing: Dealing, body: Body, revision: string | undefined) {
    this.storage = storage;
    this.dealing = dealing;
    // An interrupted job keeps its pace, or what was being held would ripen at once.
    this.body = body.finished ? { ...body, nextMs: Math.max(body.nextMs, storage.runtime.nowMs()) } : body;
    this.revision = revision;
  }

  static async open(storage: Storage, dealing: Dealing): Promise<Journal> {
    const item = await storage.items.get<Body>(KEY);
    if (item) requireFormat("The record of the input files", item.body.format, FORMAT);
    return new Journal(
      storage,
      dealing,
      item?.body ?? { format: FORMAT, dealt: 0, nextMs: 0, inputs: {}, finished: true },
      item?.revision,
    );
  }

  /** Every record that arrived before this has been handed out, and taken. */
  get completeMs(): number {
    return this.body.nextMs;
  }

  /** Hands what is new of an input to `ingest`, in batches by shard, and pauses after each chunk. */
  async *deal(
    path: string,
    ingest: (shard: string, batch: StreamRecord[], name: string) => Promise<void>,
  ): AsyncGenerator<void> {
    const { shards, batchSize, durable, onRead } = this.dealing;
    const name = path === "-" ? "standard input" : path;
    let [input, count, crc, bytes] = ["", 0, 0, 0];
    let [known, resumed]: (Extent | undefined)[] = [];
    let chunk: SavedRecord[] = [];

    const hand = async () => {
      const { pending, dealt, nextMs } = this.body;
      if (pending && pending.input !== input) throw unfinished(pending.name);
      const spread = pending?.shards ?? shards;
      await this.save({
        ...this.body,
        pending: { input, name, extent: [count, crc], shards: spread },
        finished: false,
      });
      for (const [shard, batch] of asBatches(chunk, spread, this.body).entries())
        if (batch.length > 0) await ingest(`shardId-${String(shard).padStart(12, "0")}`, batch, name);
      const inputs = { ...this.body.inputs, [input]: [count, crc] as const };
      this.body = {
        ...this.body,
        dealt: dealt + chunk.length,
        nextMs: nextMs + chunk.length * MS_PER_RECORD,
        inputs,
        pending: undefined,
      };
      [chunk, bytes, resumed] = [[], 0, undefined];
    };

    for await (const records of readRecords(path, onRead)) {
      for (const record of records) {
        if (count++ === 0) {
          input = createHash("sha256")
            .update(path === "-" ? path : resolve(path))
            .update(record.data)
            .digest("base64url")
            .slice(0, 16);
          known = durable ? this.body.inputs[input] : undefined;
          resumed = this.body.pending?.input === input ? this.body.pending.extent : undefined;
        }
        if (durable) crc = crc32(record.data, crc);
        if ((count === known?.[0] && crc !== known[1]) || (count === resumed?.[0] && crc !== resumed[1]))
          throw changed(name);
        if (count <= (known?.[0] ?? 0)) continue;
        chunk.push(record);
        bytes += record.data.length;
        if (resumed ? count < resumed[0] : chunk.length < batchSize * shards && bytes < MAX_CHUNK_BYTES) continue;
        yield await hand();
      }
    }
    if (count < Math.max(known?.[0] ?? 0, resumed?.[0] ?? 0)) throw changed(name);
    if (chunk.length > 0) yield await hand();
  }

  /** Call it after the last input, and before delivering what is left. */
  async finish(): Promise<void> {
    if (this.body.pending) throw unfinished(this.body.pending.name);
    await this.save({ ...this.body, finished: true });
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

function asBatches(chunk: readonly SavedRecord[], shards: number, { dealt, nextMs }: Body): StreamRecord[][] {
  const batches = Array.from({ length: shards }, (): StreamRecord[] => []);
  chunk.forEach(({ data, line }, at) => {
    const arrivalMs = nextMs + at * MS_PER_RECORD;
    batches[(dealt + at) % shards]?.push({ sequence: String(dealt + at + 1), arrivalMs, data, line });
  });
  return batches;
}

function changed(name: string): Error {
  return new Error(
    `${name} is not what it was when this --state read it. Put the new records in a file of their own, or use a new --state.`,
  );
}

function unfinished(name: string): Error {
  return new Error(`An earlier run with this --state was interrupted in ${name}. Run it with that input first.`);
}
