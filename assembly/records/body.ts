/** A row's body in the log, as lib/log/body.ts writes it. */
import { ABSENT, NULL } from "../../lib/model/cell-tags";
import { MAIN_IMAGE, NO_ROW, OLD_IMAGE, TAKES_NULL } from "../../lib/sources/decoding/recipe-words";
import { copy, lengthIn, readVarint, varintEnd, writeByte, writeNumber, writeVarint } from "../bytes";
import { cellsOf, Image } from "./images";
import { CELLS } from "./memory";
import { Pairing } from "./recipe";

/** One of a batch. lib/sources/decoding/express.ts writes these words. */
@unmanaged
export class Message {
  arrivalMs: f64;
  /** Where its digits are, and how many; or the number, and -1. */
  sequence: f64;
  sequenceBytes: i32;
  start: usize;
  end: usize;
  line: u32;
}

@unmanaged
class Range {
  start: usize;
  end: usize;
}

/** For its lengths and numbers, and for the sixteen bytes that a copy overwrites. */
const SPARE_BYTES: usize = 96;

export function mostBytesOf(pairing: Pairing, main: Image, old: Image, message: Message): usize {
  const cellBytes = main.end - cellsOf(main) + (old.end - cellsOf(old));
  return 2 * (cellBytes + pairing.columns) + <usize>message.sequenceBytes + SPARE_BYTES;
}

// These return the address after what they wrote. Where there is no old image, `old` is the main one.

export function writeImages(pairing: Pairing, main: Image, old: Image, to: usize): usize {
  if (max(pairing.before, pairing.after) > <usize>OLD_IMAGE) listCells(old, listCells(main, CELLS));
  const next = writeRow(pairing.before, pairing.columns, main, old, to);
  return writeRow(pairing.after, pairing.columns, main, old, next);
}

export function writeOrigin(message: Message, part: u32, to: usize): usize {
  const at = writeVarint(part, writeVarint(message.line, to));
  if (message.sequenceBytes >= 0) {
    const digits = <usize>message.sequence;
    return copy(digits, digits + message.sequenceBytes, writeVarint(<u32>message.sequenceBytes, at));
  }
  const end = writeNumber(<u64>message.sequence, 1, at + 1);
  writeByte(<u32>(end - at - 1), at);
  return end;
}

function writeRow(sources: usize, columns: i32, main: Image, old: Image, to: usize): usize {
  if (sources === NO_ROW) return writeByte(0, to);
  if (sources === MAIN_IMAGE) return writeWhole(main, to);
  return sources === OLD_IMAGE ? writeWhole(old, to) : writeArranged(sources, sources + columns * sizeof<i32>(), to);
}

function writeWhole(image: Image, to: usize): usize {
  return copy(cellsOf(image), image.end, writeVarint(<u32>(image.end - cellsOf(image)) + 1, to));
}

function writeArranged(sources: usize, sourcesEnd: usize, to: usize): usize {
  let size: usize = 0;
  for (let next = sources; next < sourcesEnd; next += sizeof<i32>()) {
    const source = load<i32>(next);
    size += source < 0 ? 1 : cellAt(source).end - cellAt(source).start;
  }
  let at = writeVarint(<u32>size + 1, to);
  for (let next = sources; next < sourcesEnd; next += sizeof<i32>()) {
    const source = load<i32>(next);
    if (source < 0) at = writeByte(source === TAKES_NULL ? NULL : ABSENT, at);
    else at = copy(cellAt(source).start, cellAt(source).end, at);
  }
  return at;
}

function listCells(image: Image, list: usize): usize {
  let next = list;
  for (let at = cellsOf(image); at < image.end; next += offsetof<Range>()) {
    changetype<Range>(next).start = at;
    const length = lengthIn(readVarint(at));
    at = varintEnd + length;
    changetype<Range>(next).end = at;
  }
  return next;
}

function cellAt(number: i32): Range {
  return changetype<Range>(CELLS + number * offsetof<Range>());
}
