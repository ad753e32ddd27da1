/**
 * Most of a message is text that all of its table's messages repeat, such as types or a schema. A stored batch has each
 * such text once, and gaps where it belongs. All numbers are varints:
 *
 *     unfolded length | count of texts | (length | text)... | length | bytes outside gaps | (bytes before a gap | its text)...
 */
import { ByteReader, ByteWriter } from "../../base/bytes.ts";

export class FoldingWriter extends ByteWriter {
  private readonly numbers = new Map<Uint8Array, number>();
  private texts: Uint8Array[] = [];
  private gapOffsets: number[] = [];
  private gapTexts: number[] = [];
  private gapBytes = 0;

  /** What `length` would be with the gaps filled. */
  get unfoldedLength(): number {
    return this.length + this.gapBytes;
  }

  override repeat(text: Uint8Array): void {
    this.gapOffsets.push(this.length);
    this.gapTexts.push(this.numbers.get(text) ?? this.learn(text));
    this.gapBytes += text.length;
  }

  /** Drops the bytes from `length` on, and the gaps after the first of them. */
  windBack(length: number): void {
    this.length = length;
    while ((this.gapOffsets.at(-1) ?? 0) > length) {
      this.gapOffsets.pop();
      this.gapBytes -= (this.texts[this.gapTexts.pop() as number] as Uint8Array).length;
    }
  }

  /** Gives a copy of all that was written, and starts afresh. */
  take(): Buffer {
    const { texts, gapOffsets, gapTexts } = this;
    const head = new ByteWriter();
    head.varint(this.unfoldedLength);
    head.varint(texts.length);
    for (const text of texts) {
      head.varint(text.length);
      head.append(text);
    }
    head.varint(this.length);
    const gaps = new ByteWriter(gapOffsets.length * 4);
    for (let gap = 0, previous = 0; gap < gapOffsets.length; previous = gapOffsets[gap++] as number) {
      gaps.varint((gapOffsets[gap] as number) - previous);
      gaps.varint(gapTexts[gap] as number);
    }
    const folded = Buffer.concat([head.view(), this.view(), gaps.view()]);
    this.numbers.clear();
    [this.texts, this.gapOffsets, this.gapTexts, this.gapBytes, this.length] = [[], [], [], 0, 0];
    return folded;
  }

  private learn(text: Uint8Array): number {
    this.numbers.set(text, this.texts.length);
    return this.texts.push(text) - 1;
  }
}

/** What it gives holds until it is called again: a new buffer for each batch would keep the garbage collector busy. */
export class Unfolder {
  private bytes = Buffer.alloc(0);

  unfold(folded: Buffer): Buffer {
    const reader = new ByteReader(folded);
    const length = reader.varint();
    const texts = Array.from({ length: reader.varint() }, () => readBytes(reader));
    const rest = readBytes(reader);
    if (this.bytes.length < length) this.bytes = Buffer.allocUnsafe(length + (length >>> 4));
    // The rest goes to the end, and moves forward a piece at a time. That takes no view of each piece.
    const bytes = this.bytes.subarray(0, length);
    let from = length - rest.length;
    bytes.set(rest, from);
    for (let to = 0; reader.offset < folded.length; ) {
      const count = reader.varint();
      const text = texts[reader.varint()] as Buffer;
      bytes.copyWithin(to, from, from + count);
      bytes.set(text, to + count);
      from += count;
      to += count + text.length;
    }
    return bytes;
  }
}

function readBytes(reader: ByteReader): Buffer {
  return reader.bytes.subarray(reader.skip(reader.varint()), reader.offset);
}
