/** Cuts saved JSON into records: one to a line, indented, run together, or in an array. It does not validate them. */
import {
  BACKSLASH,
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COMMA,
  isSpace,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
} from "../sources/syntax.ts";
import { Places, type Records } from "../stores/record-batch.ts";
import { WholeLines } from "./whole-lines.ts";

export interface SavedRecords extends Records {
  /** The input ends before the last record does, and whoever is writing it may go on. */
  readonly unfinished: boolean;
}

const LF = 0x0a;
const BYTE_ORDER_MARK = "\xef\xbb\xbf";
/** More text is needed to tell. */
const UNFINISHED = -1;
/** The start of a tombstone, a byte order mark, an array or a comment. */
const OPENING = /^(?:n|nu|nul|\xef\xbb?|\[[ \t\r]*\n?[ \t]*|\/|\/\*.*)$/s;

export class RecordSplitter {
  line = 1;
  /** How many bytes of this line have been passed. */
  private column = 0;
  private inArray = false;
  private text: Buffer = Buffer.alloc(0);
  private isLast = false;
  private readonly places = new Places();

  /** Returns the whole records in `text`, and the rest, which the next call's text must begin with. They last until then. */
  split(text: Buffer, isLast: boolean): { records: SavedRecords; rest: Buffer } {
    Object.assign(this, { text, isLast });
    const { places } = this;
    const lines = new WholeLines(text);
    let at = this.addWholeLines(lines, 0);
    while (at < text.length) {
      let end = this.fillerEnd(at);
      if (end === at) {
        end = this.recordEnd(at);
        if (end !== UNFINISHED) places.add(at, trimmedEnd(text, at, end), this.line);
      }
      if (end === UNFINISHED) break;
      this.pass(at, end);
      at = this.addWholeLines(lines, end);
    }
    const rest = text.subarray(at);
    const isCutShort = isLast && rest.length > 0;
    if (isCutShort) places.add(at, trimmedEnd(text, at, text.length), this.line);
    return { records: { ...places.take(text), unfinished: isCutShort && mayGoOn(rest) }, rest };
  }

  private addWholeLines(lines: WholeLines, start: number): number {
    let at = start;
    while (this.column === 0 && !this.inArray && this.text[at] === OPEN_BRACE) {
      const { starts, ends, next } = lines.at(at);
      if (next === at) break;
      this.places.addLines(starts, ends, this.line);
      this.line += starts.length;
      at = next;
    }
    return at;
  }

  /** Passes one piece of what lies between records: space, a byte order mark, a comment, or an array's own marks. */
  private fillerEnd(start: number): number {
    const { text } = this;
    const byte = text[start];
    if (isSpace(byte) || (byte === COMMA && (this.inArray || this.column > 0))) return start + 1;
    if (byte === OPEN_BRACE) return start;
    if (byte === CLOSE_BRACKET && this.inArray) {
      this.inArray = false;
      return start + 1;
    }
    if (byte === OPEN_BRACKET && !this.inArray) {
      const next = text[skipSpace(text, start + 1)];
      if (next === undefined) return UNFINISHED;
      this.inArray = next === OPEN_BRACE || next === CLOSE_BRACKET || next === 0x6e;
      return this.inArray ? start + 1 : start;
    }
    const opening = text.toString("latin1", start, start + 3);
    if (opening === BYTE_ORDER_MARK) return start + 3;
    if (!opening.startsWith("/*")) return start;
    const close = text.indexOf("*/", start + 2);
    return close >= 0 ? close + 2 : this.isLast ? start : UNFINISHED;
  }

  private recordEnd(start: number): number {
    const { text } = this;
    if (text[start] === OPEN_BRACE) return this.objectEnd(start);
    if (this.inArray && text.toString("latin1", start, start + 4) === "null") return start + 4;
    const end = text.indexOf(LF, start);
    return end >= 0 ? end : UNFINISHED;
  }

  /** A record that is cut short ends before the next line that opens one, so that it takes no neighbour with it. */
  private objectEnd(start: number): number {
    const { text, column } = this;
    let depth = 0;
    let inString = false;
    let isIndented = true;
    for (let at = start; at < text.length; at++) {
      const byte = text[at];
      if (byte === LF) {
        inString = false;
        const first = skipSpace(text, at);
        if (first - text.lastIndexOf(LF, first - 1) - 1 <= column) {
          if (text[first] === OPEN_BRACE && isIndented) return at;
          if (text[first] === QUOTE && skipSpace(text, start + 1) === first) isIndented = false;
        }
        at = first - 1;
      } else if (inString) {
        if (byte === BACKSLASH && text[at + 1] !== LF) at++;
        else inString = byte !== QUOTE;
      } else if (byte === QUOTE) {
        inString = true;
      } else if (byte === OPEN_BRACE) {
        depth++;
      } else if (byte === CLOSE_BRACE && --depth === 0) {
        return at + 1;
      }
    }
    return UNFINISHED;
  }

  private pass(start: number, end: number): void {
    const { text } = this;
    if (end - start === 3 && text.toString("latin1", start, end) === BYTE_ORDER_MARK) return;
    for (let at = start; at < end; at++) {
      this.column = text[at] === LF ? 0 : this.column + 1;
      if (this.column === 0) this.line++;
    }
  }
}

/** A line that has ended is all there is of its record, unless that is indented. Then it takes a blank line. */
function mayGoOn(rest: Buffer): boolean {
  if (rest[0] !== OPEN_BRACE) return OPENING.test(rest.toString("latin1"));
  const record = rest.subarray(0, trimmedEnd(rest, 0, rest.length));
  const lineEnds = rest.subarray(record.length).filter((byte) => byte === LF).length;
  return lineEnds < (record.length === 1 || record.includes(LF) ? 2 : 1);
}

function skipSpace(text: Buffer, start: number): number {
  let at = start;
  while (isSpace(text[at])) at++;
  return at;
}

function trimmedEnd(text: Buffer, start: number, end: number): number {
  let at = end;
  while (at > start && isSpace(text[at - 1])) at--;
  return at;
}
