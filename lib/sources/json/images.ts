/** Turns the JSON objects that hold row images into packed cells, without making a string of any name or value. */
import { ByteWriter, writeVarint } from "../../base/bytes.ts";
import { Refusal } from "../../base/errors.ts";
import { LITERAL, NULL, PLAIN, type Row, RowBuilder, TEXT } from "../../model/row.ts";
import { type Memory, type Phrase, Phrases } from "./phrases.ts";
import {
  BACKSLASH,
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COMMA,
  input,
  inputLength,
  inputWords,
  isNull,
  isSpace,
  OPEN_BRACE,
  OPEN_BRACKET,
  parse,
  QUOTE,
  SPACE,
  skipByte,
  skipColon,
  skipPlainText,
  skipSpace,
  skipString,
  skipValue,
} from "./scanner.ts";

/** MySQL's limit, twice over for images that hold old values beside the new. */
export const MAX_COLUMNS = 8192;
/** The deepest that an envelope puts a column's value. */
const VALUE_DEPTH = 3;
const UNESCAPED: Readonly<Record<number, number>> = { 98: 0x08, 102: 0x0c, 110: 0x0a, 114: 0x0d, 116: 0x09 };

export interface Image extends Row {
  readonly layout: Layout;
}

/** The names of an object's members, in order. Objects written alike get the same one. */
export class Layout {
  /** The text from here to the next value, as `,"name":`, or to the object's end, which means `undefined`. */
  readonly next = new Phrases<Layout | undefined>();
  readonly count: number;
  private readonly previous: Layout | undefined;
  private readonly name: string;
  private listed: readonly string[] | undefined;

  constructor(previous?: Layout, name = "") {
    this.previous = previous;
    this.name = name;
    this.count = previous ? previous.count + 1 : 0;
    if (this.count > MAX_COLUMNS) throw new Refusal(`A row has more than ${MAX_COLUMNS} columns.`);
  }

  get names(): readonly string[] {
    if (this.listed) return this.listed;
    const names: string[] = [];
    for (let layout: Layout = this; layout.previous; layout = layout.previous) names.push(layout.name);
    if (new Set(names.map((name) => name.toLowerCase())).size < names.length) {
      throw new Refusal("A row names one column twice.");
    }
    this.listed = names.reverse();
    return names;
  }
}

const builder = new RowBuilder();
const scratch = new ByteWriter();
let slab = builder.bytes;
let slabWords = new DataView(slab.buffer, slab.byteOffset, slab.length);

export class ImageReader {
  /** Where the last value read ends. */
  end = 0;
  private readonly empty = new Layout();
  private readonly memory: Memory;

  constructor(memory: Memory) {
    this.memory = memory;
  }

  /** Reads `null`, an object or an array of objects. Any other value gives `undefined`. */
  read(start: number): Image[] | undefined {
    if (isNull(start)) {
      this.end = start + 4;
      return [];
    }
    if (input[start] === OPEN_BRACE) return [this.readImage(start)];
    let at = skipSpace(start + 1);
    if (input[start] === OPEN_BRACKET && input[at] === OPEN_BRACE) {
      const images = [this.readImage(at)];
      for (at = skipSpace(this.end); input[at] === COMMA; at = skipSpace(this.end)) {
        at = skipSpace(at + 1);
        if (input[at] !== OPEN_BRACE) return this.skip(start, undefined);
        images.push(this.readImage(at));
      }
      this.end = skipByte(at, CLOSE_BRACKET);
      return images;
    }
    return this.skip(start, input[start] === OPEN_BRACKET && input[at] === CLOSE_BRACKET ? [] : undefined);
  }

  private skip(start: number, images: Image[] | undefined): Image[] | undefined {
    this.end = skipValue(start, 1);
    return images;
  }

  private readImage(start: number): Image {
    makeRoom(start);
    const rowStart = builder.length;
    let layout = this.empty;
    let at = start + 1;
    for (;;) {
      const phrase = layout.next.find(at) ?? this.learnMember(layout, at);
      at += phrase.length;
      if (phrase.meaning === undefined) break;
      layout = phrase.meaning;
      at = addCell(skipSpace(at));
    }
    this.end = at;
    builder.finish();
    return { bytes: slab, start: rowStart, end: builder.length, layout };
  }

  private learnMember(layout: Layout, start: number): Phrase<Layout | undefined> {
    const at = skipSpace(start);
    if (input[at] === CLOSE_BRACE) return layout.next.add(start, at + 1, undefined, this.memory);
    const nameStart = layout.count === 0 ? at : skipSpace(skipByte(at, COMMA));
    const nameEnd = skipString(nameStart);
    const longer = new Layout(layout, parse(nameStart, nameEnd) as string);
    return layout.next.add(start, skipColon(nameEnd), longer, this.memory);
  }
}

/** A cell is never longer than its member's text, so the rest of the record bounds the row. */
function makeRoom(start: number): void {
  builder.discard();
  builder.reserve(inputLength - start + 16);
  if (builder.bytes === slab) return;
  slab = builder.bytes;
  slabWords = new DataView(slab.buffer, slab.byteOffset, slab.length);
}

function addCell(start: number): number {
  const first = input[start];
  if (first === QUOTE) {
    const end = skipPlainText(start + 1);
    if (input[end] !== QUOTE) return addEscapedText(start);
    addRange(PLAIN, start + 1, end);
    return end + 1;
  }
  if (isNull(start)) {
    slab[builder.length++] = NULL;
    return start + 4;
  }
  const end = skipValue(start, VALUE_DEPTH);
  if (first === OPEN_BRACE || first === OPEN_BRACKET) addNested(start, end);
  else addRange(LITERAL, start, end);
  return end;
}

/** Copies whole words, and so up to three bytes too many, which the next cell overwrites. */
function addRange(tag: number, start: number, end: number): void {
  const words = slabWords;
  const offset = writeVarint(slab, builder.length, ((end - start) << 2) | tag) - start;
  for (let at = start; at < end; at += 4) words.setInt32(offset + at, inputWords.getInt32(at, true), true);
  builder.length = offset + end;
}

/** Without the space between tokens, so that an indented record gives the same cell. */
function addNested(start: number, end: number): void {
  scratch.length = 0;
  for (let at = start; at < end; ) {
    const next = input[at] === QUOTE ? skipString(at) : at + 1;
    if (!isSpace(input[at])) scratch.range(input, at, next);
    at = next;
  }
  builder.range(LITERAL, scratch.bytes, 0, scratch.length);
}

function addEscapedText(start: number): number {
  const end = skipString(start) - 1;
  scratch.length = 0;
  scratch.reserve(end - start);
  const { bytes } = scratch;
  let length = 0;
  let tag = PLAIN;
  for (let at = start + 1; at < end; ) {
    let byte = input[at++] as number;
    if (byte === BACKSLASH) {
      byte = input[at++] as number;
      if (byte === 0x75) return addUnicodeEscapes(start, end + 1);
      byte = UNESCAPED[byte] ?? byte;
      if (byte < SPACE || byte === QUOTE || byte === BACKSLASH) tag = TEXT;
    }
    bytes[length++] = byte;
  }
  builder.range(tag, bytes, 0, length);
  return end + 1;
}

function addUnicodeEscapes(start: number, end: number): number {
  const text = parse(start, end) as string;
  if (!text.isWellFormed()) throw new Refusal(`The text at byte ${start + 1} holds half of a surrogate pair.`);
  // The builder's own methods reserve a little more than they use, which `makeRoom` allows for.
  builder.value(text);
  return end;
}
