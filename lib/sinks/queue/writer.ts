/** Encodes a round as messages, and checks each against the size limit while the round can still be refused. */
import { createHash } from "node:crypto";
import { ByteWriter } from "../../base/bytes.ts";
import { requireFormat, Stop } from "../../base/errors.ts";
import type { Message, MessageCodec, RowEncoder } from "../../codecs/codec.ts";
import type { LineTemplate } from "../../codecs/lines.ts";
import type { DdlEvent, LoadEvent, RowEvent, TableVersion } from "../../schema/events.ts";
import { qualifiedName, type TableName } from "../../schema/table.ts";
import type { LineWriter } from "../../transform/deferred/express.ts";
import type { NewRound, RoundWriter } from "../sink.ts";
import type { QueueSinkConfig } from "./config.ts";
import type { Dispatching, TableRoute } from "./dispatch.ts";
import { FoldingWriter } from "./folding.ts";
import { KernelMessages } from "./kernel-messages.ts";
import { type Batch, beginMessage, type Claim, endMessage, FORMAT, type QueuePlan } from "./stored.ts";

/** Two full requests to one of Kafka's partitions, with no small third one. */
const BATCH_BYTES = 1_700_000;
const STATE_FORMAT = 1;

export interface QueueState {
  readonly format: number;
  /** Every topic that has had a message, and so gets watermarks. */
  readonly topics: readonly string[];
  readonly watermarkTs: string;
}

interface Table {
  readonly route: TableRoute;
  /** Left out while the kernel makes all of its messages. */
  encoder?: RowEncoder;
  /** Its place in the plan. */
  readonly topic: number;
}

export class QueueWriter implements RoundWriter<QueuePlan, QueueState> {
  readonly withoutLoadEnds: string | undefined;
  readonly lineWriter: LineWriter = {
    mixesTables: true,
    templateOf: (table) => this.templateOf(table),
    roomFor: () => Infinity,
    lines: (_, { bytes }) => this.lines(bytes),
  };
  private readonly made: KernelMessages;
  private readonly config: QueueSinkConfig;
  private readonly dispatch: Dispatching;
  private readonly codec: MessageCodec;
  private readonly round: NewRound<QueueState>;
  private readonly topics = new Map<string, number>();
  private readonly tables = new Map<TableVersion, Table>();
  private readonly claims: Claim[] = [];
  private readonly batches: Batch[] = [];
  private readonly out = new FoldingWriter();

  constructor(config: QueueSinkConfig, dispatch: Dispatching, codec: MessageCodec, round: NewRound<QueueState>) {
    if (round.state) requireFormat("The state of the queue sink", round.state.format, STATE_FORMAT);
    this.config = config;
    this.dispatch = dispatch;
    this.codec = codec;
    this.round = round;
    this.made = new KernelMessages(config.maxMessageBytes);
    this.withoutLoadEnds =
      config.loadBoundaries === "none" || codec.watermark(0n)
        ? undefined
        : "Set enable-tidb-extension=true to send a load's boundaries, or load-boundaries=none if they need none.";
  }

  row(event: RowEvent, seq: number): void {
    const { config, out } = this;
    const table = this.tables.get(event.table) ?? this.learn(event.table);
    table.encoder ??= this.codec.forTable(event.table);
    const { encoder } = table;
    const start = out.length;
    try {
      let size = this.writeRow(table, encoder, event, seq, undefined);
      if (size > config.maxMessageBytes && config.claimCheckStorage) {
        out.windBack(start);
        size = this.writeRow(table, encoder, event, seq, this.claim(config.claimCheckStorage, encoder, event, seq));
      }
      if (size > config.maxMessageBytes) throw tooLarge("A row", event.table.table, size, config);
    } catch (error) {
      out.windBack(start);
      throw error;
    }
    if (out.unfoldedLength >= BATCH_BYTES) this.endBatch("dispatched");
  }

  ddl(event: DdlEvent): void {
    const { config } = this;
    const message = this.codec.ddl(event);
    if (!message) return;
    const to = config.protocol === "debezium" ? "all-partitions" : "first-partition";
    const size = this.broadcast(message, [this.dispatch.topicOf(event.renamedFrom ?? event.subject, event.source)], to);
    if (size > config.maxMessageBytes) throw tooLarge("A DDL", event.subject, size, config);
  }

  load(event: LoadEvent): void {
    const { config } = this;
    if (config.loadBoundaries === "none" || (event.first && config.loadBoundaries === "repairs")) return;
    const message = this.codec.watermark(event.commitTs, event);
    if (!message) return;
    const size = this.broadcast(message, [this.dispatch.topicOf(event.table, event.source)], "all-partitions");
    if (size > config.maxMessageBytes) throw tooLarge("A load's boundary", event.table, size, config);
  }

  async finish(checkpointTs: bigint) {
    const { config, topics, claims, batches } = this;
    const { state } = this.round;
    this.endBatch("dispatched");
    // A topic that the dispatchers no longer name may be gone, or out of the function's reach.
    const patterns = config.dispatchers.flatMap(({ topic }) => topic ?? []).map(topicPattern);
    const earlier = state?.topics.filter((topic) => patterns.some((pattern) => pattern.test(topic))) ?? [];
    const active = [...new Set([config.defaultTopic, ...earlier, ...topics.keys()])];
    const watermark = checkpointTs > BigInt(state?.watermarkTs ?? 0) ? this.codec.watermark(checkpointTs) : undefined;
    if (watermark) this.broadcast(watermark, active, "all-partitions");
    return {
      plan: { format: FORMAT, topics: [...topics.keys()], claims, batches },
      state: { format: STATE_FORMAT, topics: active, watermarkTs: String(checkpointTs) },
    };
  }

  /** It does not `learn` the table, whose rows may all be refused. */
  private templateOf(table: TableVersion): LineTemplate | undefined {
    const value = this.codec.forTable(table).template?.();
    return value && this.made.templateFor(table, this.dispatch.partitionedBy(table), value);
  }

  private lines(bytes: Buffer): void {
    const { made, out } = this;
    made.load(bytes);
    for (let table = made.next(); table; table = made.next()) {
      const { route, topic } = this.tables.get(table) ?? this.learn(table);
      const start = beginMessage(out);
      const valueStart = out.unfoldedLength;
      made.writeValue(out);
      endMessage(out, start, topic, made.numberOn(route), 0, out.unfoldedLength - valueStart);
      if (out.unfoldedLength >= BATCH_BYTES) this.endBatch("dispatched");
    }
  }

  private learn(version: TableVersion): Table {
    const route = this.dispatch.routeOf(version);
    const table = { route, topic: this.placeOf(route.topic) };
    this.tables.set(version, table);
    return table;
  }

  private placeOf(topic: string): number {
    return this.topics.get(topic) ?? this.topics.set(topic, this.topics.size).size - 1;
  }

  /** Returns the size of key and value together. */
  private writeRow(
    { route, topic }: Table,
    encoder: RowEncoder,
    event: RowEvent,
    seq: number,
    claimedAt: string | undefined,
  ): number {
    const { out } = this;
    const number = route.numberOf(event);
    const start = beginMessage(out);
    const keyStart = out.unfoldedLength;
    encoder.key?.(event, out);
    const keyEnd = out.unfoldedLength;
    if (claimedAt === undefined) encoder.value(event, seq, out);
    else encoder.claimCheck(event, seq, claimedAt, out);
    endMessage(out, start, topic, number, keyEnd - keyStart, out.unfoldedLength - keyEnd);
    return out.unfoldedLength - keyStart;
  }

  /** In TiCDC's form. It is named by its digest, so storing it again changes nothing. */
  private claim(storage: string, encoder: RowEncoder, event: RowEvent, seq: number): string {
    const [key, value] = [new ByteWriter(), new ByteWriter()];
    encoder.key?.(event, key);
    encoder.value(event, seq, value);
    const wrapped = () =>
      JSON.stringify({ key: key.view().toString("base64") || null, value: value.view().toString("base64") });
    const body = Buffer.from(this.config.claimCheckRawValue ? value.view() : wrapped());
    const name = `${createHash("sha256").update(body).digest("hex")}.json`;
    this.claims.push({ storage, key: name, part: this.round.addPart(body) });
    return `${storage}/${name}`;
  }

  /** Returns the message's size. */
  private broadcast({ key = "", value }: Message, topics: readonly string[], to: Batch["to"]): number {
    this.endBatch("dispatched");
    const { out } = this;
    const [keyBytes, valueBytes] = [Buffer.byteLength(key), Buffer.byteLength(value)];
    for (const topic of topics) {
      const start = beginMessage(out);
      out.text(key);
      out.text(value);
      endMessage(out, start, this.placeOf(topic), 0n, keyBytes, valueBytes);
    }
    this.endBatch(to);
    return keyBytes + valueBytes;
  }

  private endBatch(to: Batch["to"]): void {
    if (this.out.length > 0) this.batches.push({ to, part: this.round.addPart(this.out.take()) });
  }
}

function topicPattern(topic: string): RegExp {
  return new RegExp(`^${topic.replaceAll(".", "\\.").replace(/\{\w+\}/g, ".*")}$`);
}

function tooLarge(what: string, table: TableName, size: number, config: QueueSinkConfig): Stop {
  const claimCheck = what === "A row" && !config.claimCheckStorage ? " or set claim-check-storage-uri," : "";
  return new Stop(
    "message-too-large",
    `${what} of ${qualifiedName(table)} makes a message of ${size} bytes, and max-message-bytes is ${config.maxMessageBytes}.`,
    `Raise that and the queue's own limit,${claimCheck} and resume.`,
  );
}
