/** The lanes of `run`. They parse input, as `ingest` does on many shards at once, and take shares of each round. */
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import type { SourceConfig } from "../../config/config.ts";
import type { EncodedBatch } from "../../delivery/batch-encoder.ts";
import type { Lanes } from "../../delivery/lanes/crew.ts";
import type { RecordBatch } from "../../stores/record-batch.ts";
import { prepareForThreads } from "../heap.ts";
import type { Errand, Reply, ThreadSetup } from "./errands.ts";

/** As in heap.ts. V8 counts half as much more, for large objects. */
const resourceLimits = { maxYoungGenerationSizeMb: 48 };

export interface Parsing {
  /** A copy, which lasts until `release`. */
  readonly batch: RecordBatch;
  /** `undefined` if the thread has failed. */
  readonly encoded: Promise<EncodedBatch | undefined>;
  release(): void;
}

export class Threads implements Lanes {
  readonly count: number;
  private readonly threads: Thread[];
  /** Posting a buffer copies it twice, and giving it away makes V8 slow down every typed array. */
  private readonly spare: SharedArrayBuffer[] = [];

  constructor(count: number, setup: ThreadSetup) {
    prepareForThreads();
    this.count = count;
    this.threads = Array.from({ length: count }, () => new Thread(setup));
  }

  ask(request: Buffer): Promise<Uint8Array> {
    return this.leastBusy("share").send({ kind: "share", request });
  }

  parse({ schemaSql, database, ...source }: SourceConfig, given: RecordBatch): Parsing {
    const { length } = given.bytes;
    const spare = this.spare.pop();
    const shared = spare && spare.byteLength >= length ? spare : new SharedArrayBuffer(length + (length >> 2));
    const places = { starts: given.starts.slice(), ends: given.ends.slice(), lines: given.lines.slice() };
    const batch = { ...given, ...places, bytes: Buffer.from(shared, 0, length) };
    given.bytes.copy(batch.bytes);
    const encoded = this.leastBusy("parse").send<EncodedBatch>({ kind: "parse", source, batch });
    return { batch, encoded: encoded.catch(() => undefined), release: () => void this.spare.push(shared) };
  }

  async close(): Promise<void> {
    await Promise.all(this.threads.map((thread) => thread.close()));
  }

  /** Each kind is spread by itself: a round waits for its last share. */
  private leastBusy(kind: Errand["kind"]): Thread {
    return this.threads.reduce((best, thread) => (thread.busy[kind] < best.busy[kind] ? thread : best));
  }
}

class Thread {
  readonly busy = { parse: 0, share: 0 };
  private readonly worker: Worker;
  private readonly waiting = new Map<number, (reply: Reply) => void>();
  private failure: string | undefined;
  private lastId = 0;

  constructor(workerData: ThreadSetup) {
    this.worker = new Worker(createRequire(import.meta.url).resolve("#lane-thread"), { workerData, resourceLimits });
    this.worker.on("message", (reply: Reply) => this.waiting.get(reply.id)?.(reply));
    this.worker.on("error", ({ message }: Error) => this.fail(message));
    this.worker.on("exit", () => this.fail("Its thread has ended."));
  }

  async send<Result>(errand: Errand): Promise<Result> {
    if (this.failure !== undefined) throw new Error(this.failure);
    const id = ++this.lastId;
    this.busy[errand.kind]++;
    const reply = await new Promise<Reply>((resolve) => {
      this.waiting.set(id, resolve);
      this.worker.postMessage({ id, errand });
    });
    this.waiting.delete(id);
    this.busy[errand.kind]--;
    if ("failure" in reply) throw new Error(reply.failure);
    return reply.result as Result;
  }

  async close(): Promise<void> {
    await this.worker.terminate();
  }

  private fail(failure: string): void {
    this.failure ??= failure;
    for (const [id, answer] of this.waiting) answer({ id, failure });
  }
}
