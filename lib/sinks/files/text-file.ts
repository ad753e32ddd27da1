import { gzipSync } from "node:zlib";
import { ByteWriter } from "../../base/bytes.ts";
import { Snippet } from "../../base/words.ts";
import type { MessageCodec, RowEncoder } from "../../codecs/codec.ts";
import { forEachKind, type LineEncoder, type LineTemplate } from "../../codecs/lines.ts";
import type { RowEvent, TableVersion } from "../../schema/events.ts";
import type { Part } from "../sink.ts";
import type { FileBuilder } from "./plan.ts";

export const PART_BYTES = 1 << 20;

export function jsonLines(encoder: RowEncoder, terminator: string): LineEncoder {
  const end = new Snippet(terminator);
  return {
    row(event, seq, out) {
      encoder.value(event, seq, out);
      out.put(end);
    },
  };
}

export function jsonTemplates(codec: MessageCodec, terminator: string) {
  const closings = forEachKind(Buffer.from(terminator));
  return (table: TableVersion): LineTemplate | undefined => {
    const value = codec.forTable(table).template?.();
    return value && { ...value, closings };
  };
}

/** Under gzip each part is a member of its own, and members laid end to end are one valid file. */
export class TextFile implements FileBuilder {
  private readonly encoder: LineEncoder;
  private readonly store: (bytes: Buffer) => Part;
  private readonly parts: Part[] = [];
  private out: ByteWriter;
  private storedBytes: number;

  constructor(encoder: LineEncoder, gzip: boolean, addPart: (bytes: Buffer) => Part) {
    this.encoder = encoder;
    this.out = new ByteWriter();
    this.storedBytes = 0;
    this.store = gzip ? (bytes) => addPart(gzipSync(bytes)) : addPart;
    if (encoder.header) this.out.append(encoder.header);
  }

  get size(): number {
    return this.storedBytes + this.out.length;
  }

  get bufferedBytes(): number {
    return this.out.length;
  }

  row(event: RowEvent, seq: number): void {
    const { out } = this;
    const mark = out.length;
    try {
      this.encoder.row(event, seq, out);
    } catch (error) {
      out.length = mark;
      throw error;
    }
    if (out.length >= PART_BYTES) this.spill(PART_BYTES + PART_BYTES / 16);
  }

  lines(bytes: Buffer): void {
    if (this.out.length + bytes.length > PART_BYTES) this.spill(PART_BYTES + PART_BYTES / 16);
    this.out.append(bytes);
  }

  spill(nextCapacity?: number): void {
    if (this.out.length === 0) return;
    this.storedBytes += this.out.length;
    this.parts.push(this.store(this.out.view()));
    this.out = new ByteWriter(nextCapacity);
  }

  finish(): Part[] {
    this.spill(0);
    return this.parts;
  }
}
