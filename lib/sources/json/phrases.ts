import { input, inputLength, inputWords } from "./scanner.ts";

/** From this length on, calling into Node beats comparing in a loop. */
const LONG_PHRASE = 384;
/** Roughly what the objects around a phrase take up. */
const OVERHEAD_BYTES = 512;

/** What a decoder has memorised, so that it can start afresh before that grows too large. */
export class Memory {
  bytes = 0;
  private readonly texts = new Map<string, Text>();

  /** Tables share most of their phrases. With one copy of each, a thousand tables stay in the processor's cache. */
  textOf(start: number, end: number): Text {
    const key = input.toString("latin1", start, end);
    const text = this.texts.get(key) ?? new Text(start, end);
    this.bytes += OVERHEAD_BYTES + (this.texts.has(key) ? 0 : 2 * key.length);
    this.texts.set(key, text);
    return text;
  }
}

/** A stretch of JSON text that has been seen before, and what it was found to mean. */
export interface Phrase<Meaning> {
  readonly text: Text;
  readonly length: number;
  readonly meaning: Meaning;
}

class Text {
  readonly length: number;
  readonly bytes: Buffer;
  /** Four bytes to a word; the last holds the remainder, under `mask`. Empty for a long phrase. */
  private readonly words: number[] = [];
  private readonly mask: number;

  constructor(start: number, end: number) {
    this.length = end - start;
    this.bytes = Buffer.from(input.subarray(start, end));
    this.mask = ~(-1 << (8 * (this.length & 3)));
    if (this.length >= LONG_PHRASE) return;
    for (let at = start; at <= end; at += 4) {
      this.words.push(inputWords.getInt32(at, true) & (at + 4 > end ? this.mask : -1));
    }
  }

  isAt(start: number): boolean {
    const { words, length } = this;
    if (length >= LONG_PHRASE) {
      return start + length <= inputLength && this.bytes.compare(input, start, start + length) === 0;
    }
    const whole = length >> 2;
    for (let index = 0; index < whole; index++) {
      if (inputWords.getInt32(start + index * 4, true) !== words[index]) return false;
    }
    return (inputWords.getInt32(start + whole * 4, true) & this.mask) === words[whole];
  }
}

/**
 * Finds which known phrase stands at an offset of the input without scanning for its end: a Patricia tree picks the
 * one candidate by a few telling bytes, and one comparison confirms it. No phrase may be the beginning of another.
 */
export class Phrases<Meaning> {
  /** The only phrase below this node, or any one of them if it branches. */
  private phrase: Phrase<Meaning> | undefined;
  /** By the byte at `offset`, before which all phrases below agree. */
  private branches: (Phrases<Meaning> | undefined)[] | undefined;
  private offset = 0;

  find(start: number): Phrase<Meaning> | undefined {
    let node: Phrases<Meaning> | undefined = this;
    while (node.branches !== undefined) {
      node = node.branches[input[start + node.offset] as number];
      if (node === undefined) return undefined;
    }
    return node.phrase?.text.isAt(start) ? node.phrase : undefined;
  }

  /** Adds a range of the input that `find` did not know. */
  add(start: number, end: number, meaning: Meaning, memory: Memory): Phrase<Meaning> {
    const added = { text: memory.textOf(start, end), length: end - start, meaning };
    const { bytes } = added.text;
    let node: Phrases<Meaning> = this;
    let agreed = 0;
    while (node.phrase) {
      const limit = node.branches ? node.offset : added.length;
      while (agreed < limit && node.phrase.text.bytes[agreed] === bytes[agreed]) agreed++;
      const branches: (Phrases<Meaning> | undefined)[] =
        node.branches && agreed === limit ? node.branches : node.branchAt(agreed, node.phrase);
      node = branches[bytes[agreed] as number] ??= new Phrases();
    }
    node.phrase = added;
    return added;
  }

  private branchAt(offset: number, phrase: Phrase<Meaning>): (Phrases<Meaning> | undefined)[] {
    const below = new Phrases<Meaning>();
    below.phrase = phrase;
    below.branches = this.branches;
    below.offset = this.offset;
    this.offset = offset;
    this.branches = [];
    this.branches[phrase.text.bytes[offset] as number] = below;
    return this.branches;
  }
}
