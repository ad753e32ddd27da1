/** Finds the canonical text of a row's cells, where a shortcut leads to it. lib/transform/projection.ts does the rest. */
import { ABSENT, LITERAL, NULL, PLAIN } from "../../lib/model/cell-tags";
import {
  agreement,
  byteAt,
  copy,
  lengthIn,
  OPEN_BRACE,
  OPEN_BRACKET,
  readVarint,
  tagIn,
  varintEnd,
  writeHeader,
} from "../bytes";
import { isCanonical } from "./canonical";
import { MAX_CELLS, NEW_CELLS, PACKED, PROJECTION, REWRITTEN_BYTES, ROW, SENT_CELLS } from "./memory";
import { DECLINED, rewrite } from "./rewrites";
import { Projection, Step, stepOf } from "./step";

@unmanaged
export class Cell {
  tag: i32;
  start: usize;
  end: usize;
}

/** Whether the last row's cells all stayed as they were. */
let isUntouched = true;

/** An area holds a row's cells, and then the text of those that have been rewritten. */
export function cellIn(area: usize, cell: i32): Cell {
  return changetype<Cell>(area + cell * offsetof<Cell>());
}

/** Lists the first `count` cells of a packed row. */
export function split(start: usize, end: usize, count: i32, area: usize): void {
  let at = start;
  for (let index = 0; index < count; index++) {
    const cell = cellIn(area, index);
    cell.tag = ABSENT;
    if (at >= end) continue;
    const header = readVarint(at);
    cell.tag = tagIn(header);
    cell.start = varintEnd;
    cell.end = varintEnd + lengthIn(header);
    at = cell.end;
  }
  if (at > end) unreachable();
}

/** Says whether every cell is done. The others are `ABSENT` in `area`. */
export function project(projection: Projection, start: usize, end: usize, area: usize): bool {
  split(start, end, projection.sentCount, SENT_CELLS);
  const texts = changetype<usize>(cellIn(area, 2 * MAX_CELLS));
  let isDone = true;
  for (let index = 0; index < projection.count; index++) {
    const step = stepOf(projection, index);
    const cell = cellIn(area, index);
    if (step.from >= 0 && takeCell(step, cellIn(SENT_CELLS, step.from), cell, texts + <usize>index * REWRITTEN_BYTES))
      continue;
    cell.tag = ABSENT;
    cell.end = cell.start;
    isDone = false;
  }
  return isDone;
}

function takeCell(step: Step, sent: Cell, cell: Cell, text: usize): bool {
  cell.tag = sent.tag;
  cell.start = sent.start;
  cell.end = sent.end;
  if (sent.tag === NULL) return true;
  if (sent.tag === ABSENT || isDoubtful(step, sent)) return false;
  if (<i32>step.keptTags & (1 << sent.tag) && isCanonical(step.keeps, step.digits, sent.start, sent.end)) {
    if (sent.tag !== LITERAL || step.isUntyped) return true;
    // As text, an array or an object may need escapes.
    if (isNested(sent)) return false;
  } else {
    cell.start = text;
    cell.end = rewrite(step, sent.tag, sent.start, sent.end, text);
  }
  cell.tag = PLAIN;
  isUntouched = false;
  return cell.end !== DECLINED;
}

/** A cell that is shorter than the bytes looked for may be doubted by chance. */
function isDoubtful(step: Step, cell: Cell): bool {
  return matches(load<u32>(cell.start), step.beginning) || matches(load<u32>(cell.end - 4), step.ending);
}

function matches(bytes: u32, pattern: u32): bool {
  if (pattern === 0) return false;
  const wanted = i32x4.splat(pattern);
  return i8x16.all_true(v128.or(i8x16.eq(i32x4.splat(bytes), wanted), i8x16.eq(wanted, i8x16.splat(0))));
}

export function isNested(literal: Cell): bool {
  return byteAt(literal.start) === OPEN_BRACE || byteAt(literal.start) === OPEN_BRACKET;
}

export function areEqual(a: Cell, b: Cell): bool {
  const length = a.end - a.start;
  return a.tag === b.tag && length === b.end - b.start && agreement(a.start, b.start, length) === length;
}

export const UNTOUCHED = 0;
export const DONE = 1;
export const UNFINISHED = 2;

/** For the row at `ROW` and the projection at `PROJECTION`. */
export function projectRow(length: usize): i32 {
  isUntouched = true;
  if (!project(changetype<Projection>(PROJECTION), ROW, ROW + length, NEW_CELLS)) return UNFINISHED;
  return isUntouched ? UNTOUCHED : DONE;
}

/** Packs what `projectRow` has found at `PACKED`, and returns where it ends. */
export function packRow(): usize {
  let to = PACKED;
  for (let index = 0; index < changetype<Projection>(PROJECTION).count; index++)
    to = packCell(cellIn(NEW_CELLS, index), to);
  return to;
}

export function packCell(cell: Cell, to: usize): usize {
  return copy(cell.start, cell.end, writeHeader(cell.tag, cell.end - cell.start, to));
}

export function packedBytes(cell: Cell): u32 {
  const length = <u32>(cell.end - cell.start);
  // A header's varint takes a byte for each seven bits.
  return length + (38 - clz((length << 2) | 1)) / 7;
}
